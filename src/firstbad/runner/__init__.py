"""Run one process under watch, and say how it ended."""
