"""Build tiny arm64 Mach-O libraries, and wheels of them."""

import struct
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ARM64, X86_64 = 0x0100000C, 0x01000007
FLAT, COALESCED = -2, -3
PAGE = 0x4000


class Bind(NamedTuple):
    name: str
    source: str | int = FLAT  # a library's name, or a special ordinal
    weak: bool = False
    lazy: bool = False


def dylib(
    name: str = "@rpath/lib.dylib",
    *,
    exports: Sequence[str] = (),
    imports: Sequence[str | Bind] = (),
    needs: Sequence[str] = (),
    weak_needs: Sequence[str] = (),
    reexports: Sequence[str] = (),
    rpaths: Sequence[str] = ("@loader_path",),
    chained: int = 0,
    two_level: bool = True,
    cpu: int = ARM64,
) -> bytes:
    """A library with this install name. An import given as a string is flat.

    `chained` picks an import format of chained fixups, 1 to 3, in place of bind opcodes.
    """
    libraries = [*needs, *weak_needs, *reexports]
    binds = [Bind(bind) if isinstance(bind, str) else bind for bind in imports]
    binds = [
        bind._replace(source=libraries.index(bind.source) + 1) if bind.source in libraries else bind
        for bind in binds
    ]
    linkedit = bytearray()

    def table(data: bytes) -> bytes:
        place = struct.pack("<II", 2 * PAGE + len(linkedit), len(data))
        linkedit.extend(_pad(data))
        return place

    if chained:
        commands = [
            _command(0x80000034, table(_chained(binds, chained))),
            _command(0x80000033, table(_trie(exports))),
        ]
    else:
        eager = _opcodes([b for b in binds if b.source != COALESCED and not b.lazy])
        coalesced = _opcodes([b for b in binds if b.source == COALESCED])
        lazy = _opcodes([b for b in binds if b.source != COALESCED and b.lazy])
        tables = map(table, [b"", eager, coalesced, lazy, _trie(exports)])
        commands = [_command(0x80000022, b"".join(tables))]
    symbols, strings = _symbols(exports, binds)
    total = len(symbols) // 16
    ranges = (0, 1, 1, len(exports), 1 + len(exports), total - 1 - len(exports))
    commands += [
        _command(0x2, table(symbols)[:4] + struct.pack("<I", total) + table(strings)),
        _command(0xB, struct.pack("<6I48x", *ranges)),
    ]
    for kind, names in {
        0xD: [name],
        0xC: needs,
        0x80000018: weak_needs,
        0x8000001F: reexports,
    }.items():
        commands += [_command(kind, struct.pack("<I12x", 24) + _string(n)) for n in names]
    commands += [_command(0x8000001C, struct.pack("<I", 12) + _string(path)) for path in rpaths]
    segments = [(b"__TEXT", PAGE, 5), (b"__DATA", PAGE, 3), (b"__LINKEDIT", len(linkedit), 1)]
    commands[:0] = [
        _command(0x19, struct.pack("<16s4Q2I8x", label, i * PAGE, PAGE, i * PAGE, size, mode, mode))
        for i, (label, size, mode) in enumerate(segments)
    ]
    body = b"".join(commands)
    header = struct.pack("<7I4x", 0xFEEDFACF, cpu, 0, 6, len(commands), len(body), 0x80 * two_level)
    data = _pointers(len(binds)) if chained else b""
    return (header + body).ljust(PAGE, b"\0") + data.ljust(PAGE, b"\0") + linkedit


def fat(*images: bytes) -> bytes:
    """A universal file of these images."""
    header, body = struct.pack(">II", 0xCAFEBABE, len(images)), b""
    for image in images:
        cpu, subtype = struct.unpack_from("<II", image, 4)
        header += struct.pack(">5I", cpu, subtype, PAGE + len(body), len(image), 14)
        body += _pad(image, PAGE)
    return _pad(header, PAGE) + body


def wheel(path: Path, files: Mapping[str, bytes]) -> Path:
    """Write these files, and nothing else, to a wheel."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def host_wheel(path: Path, exports: Sequence[str]) -> Path:
    """A host whose entry, host/_host.so, pulls in a library with these exports."""
    entry = dylib("@rpath/_host.so", needs=["@rpath/libcore.dylib"])
    core = dylib("@rpath/libcore.dylib", exports=exports)
    return wheel(path, {"host/_host.so": entry, "host/libcore.dylib": core})


def plugin_wheel(path: Path, imports: Sequence[str]) -> Path:
    """A plugin whose entry, plugins/libplugin.dylib, has these flat imports."""
    return wheel(path, {"plugins/libplugin.dylib": dylib("libplugin.dylib", imports=imports)})


def _command(kind: int, body: bytes) -> bytes:
    return struct.pack("<II", kind, 8 + len(_pad(body))) + _pad(body)


def _opcodes(binds: Sequence[Bind]) -> bytes:
    program = b""
    for slot, bind in enumerate(binds):
        ordinal = int(bind.source)
        if ordinal > 15:
            program += b"\x20" + _uleb(ordinal)
        elif ordinal != COALESCED:
            program += bytes([(0x10 if ordinal > 0 else 0x30) | ordinal & 15])
        program += bytes([0x40 | bind.weak]) + _string(bind.name)
        program += b"\x71" + _uleb(8 * slot) + (b"\x90\0" if bind.lazy else b"\x51\x90")
    return program


def _chained(binds: Sequence[Bind], kind: int) -> bytes:
    layout, bits, shift = {1: ("<I", 8, 9), 2: ("<I4x", 8, 9), 3: ("<Q8x", 16, 32)}[kind]
    table = names = b""
    for bind in binds:
        word = int(bind.source) % 2**bits | bind.weak << bits | len(names) << shift
        table += struct.pack(layout, word)
        names += _string(bind.name)
    header = struct.pack("<7I4x", 0, 32, 72, 72 + len(table), len(binds), kind, 0)
    # Of the three segments, only __DATA has a chain, at the start of its one page.
    starts = struct.pack("<4I", 3, 0, 16, 0)
    starts += struct.pack("<I2HQI2H", 24, PAGE, 6, PAGE, 0, 1, 0 if binds else 0xFFFF)
    return header + starts + table + names


def _pointers(count: int) -> bytes:
    """A chain with one pointer to each import."""
    words = (1 << 63 | 2 * (slot + 1 < count) << 51 | slot for slot in range(count))
    return struct.pack(f"<{count}Q", *words)


def _symbols(exports: Sequence[str], binds: Sequence[Bind]) -> tuple[bytes, bytes]:
    """A symbol table and its strings: one local, then exports and imports, each by name."""
    entries = [("_local", 0x0E, 0), *((name, 0x0F, 0) for name in sorted(exports))]
    entries += sorted(
        {
            (bind.name, 0x01, int(bind.source) % 256 << 8 | 0x40 * bind.weak)
            for bind in binds
            if bind.name not in exports and bind.source != COALESCED
        }
    )
    table, strings = b"", b" \0"
    for name, kind, description in entries:
        table += struct.pack("<IBBH8x", len(strings), kind, kind > 1, description)
        strings += _string(name)
    return table, strings


def _trie(names: Sequence[str], at: int = 0) -> bytes:
    """One edge for each character, so that names share their prefixes."""
    letters = sorted({name[0] for name in names if name})
    node = (b"\2\0\0" if "" in names else b"\0") + bytes([len(letters)])
    first_child = at + len(node) + 5 * len(letters)
    children = b""
    for letter in letters:
        child = first_child + len(children)
        node += _string(letter) + _uleb(child)
        children += _trie([name[1:] for name in names if name[:1] == letter], child)
    return node + children


def _uleb(value: int) -> bytes:
    """Always three bytes, so that a node's size does not depend on where its children are."""
    return bytes([value & 0x7F | 0x80, value >> 7 & 0x7F | 0x80, value >> 14])


def _string(text: str) -> bytes:
    return text.encode() + b"\0"


def _pad(data: bytes, multiple: int = 8) -> bytes:
    return data + bytes(-len(data) % multiple)
