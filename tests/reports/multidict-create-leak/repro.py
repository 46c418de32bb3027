"""Build and drop many small case-insensitive header maps."""

from multidict import CIMultiDict

for _ in range(1_000_000):
    CIMultiDict({"Content-Type": "text/plain"})
