"""firstbad beside nox and its own first release. See docs/performance.md."""
