"""Pure searches: sequences and a callback in, an answer out."""
