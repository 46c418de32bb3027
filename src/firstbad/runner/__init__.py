"""Supervise one process tree, in folders of its own."""
