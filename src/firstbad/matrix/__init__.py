"""Choose what to test across a whole matrix."""
