"""Work over a whole matrix."""
