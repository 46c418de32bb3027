"""Bisection: from what the user knows to a convicted release."""
