"""Choose what to test so as to find the release behind a failure."""
