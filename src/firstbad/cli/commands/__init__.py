"""One module for each command, with a main() that returns the exit status."""
