"""The one thing that builds, runs and caches, and the oracles that judge its runs."""
