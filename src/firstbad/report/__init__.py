"""Findings as text, Markdown, CSV, JSON and a site."""
