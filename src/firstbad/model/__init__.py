"""Plain types that every other folder shares."""
