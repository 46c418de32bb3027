"""firstbad beside a hand-written noxfile. docs/performance.md has the method and the figures."""
