"""The static site: relative links only, and no outside requests."""
