"""The head and the tail of a stream of any length."""

import re


class Clipped:
    def __init__(self, head: int, tail: int) -> None:
        self._head_size, self._tail_size = head, tail
        self._head, self._tail = bytearray(), bytearray()
        self._total = 0

    def write(self, data: bytes) -> None:
        self._total += len(data)
        room = self._head_size - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._tail_size]

    def text(self) -> str:
        head, tail = self._head, self._tail
        if self._total > len(head) + len(tail):
            # Cut between words: half of a path or a secret could not be recognised and scrubbed.
            head = head[: max(head.rfind(b"\n"), head.rfind(b" "), 0)]
            tail = bytearray(re.sub(rb"\A\S*\s?", b"", tail))
            head += f"\n[... {self._total - len(head) - len(tail):,} bytes left out ...]\n".encode()
        return (head + tail).decode("utf-8", "replace")


def clip(data: bytes, head: int, tail: int) -> str:
    clipped = Clipped(head, tail)
    clipped.write(data)
    return clipped.text()
