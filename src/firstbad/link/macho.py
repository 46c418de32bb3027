"""Read the libraries, imports and exports of the arm64 Mach-O images in a wheel.

Only the load commands and the tables that dyld consults are read. A general parser such as LIEF
holds the whole file and its symbol table, which takes over 2 GB for a 630 MB library.
"""

import posixpath
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

from firstbad.link.symbols import Image, Import, Library, WheelSymbols, digest

_MAGIC = 0xFEEDFACF
_FAT_ARCH = {b"\xca\xfe\xba\xbe": ">I4xI8x", b"\xca\xfe\xba\xbf": ">I4xQ16x"}  # CPU, offset
_ARM64 = 0x0100000C
_TWO_LEVEL = 0x80
_FLAT = -2  # the library ordinal of a flat look-up

# Load commands, without the top bit that marks some as required.
_ID, _RPATH, _DYLD_INFO, _EXPORTS_TRIE, _CHAINED_FIXUPS = 0x0D, 0x1C, 0x22, 0x33, 0x34
_LOAD, _LOAD_WEAK, _REEXPORT, _LOAD_UPWARD = 0x0C, 0x18, 0x1F, 0x23

_Bind = tuple[bytes, int, bool]  # name, library ordinal, weak


def read_wheel(wheel: Path, entry: str, scratch: Path) -> WheelSymbols:
    """Read the image whose path in the wheel matches the glob `entry`, and all it pulls in."""
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(wheel) as archive:
            return WheelSymbols(images=_load(archive, entry, scratch))
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{wheel.name}: {error}") from error


def _load(archive: zipfile.ZipFile, entry: str, scratch: Path) -> tuple[Image, ...]:
    # Installing moves the contents of NAME.data/purelib and platlib to site-packages.
    members = {
        re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name): name
        for name in archive.namelist()
        if not name.endswith("/")
    }
    matches = [path for path, name in members.items() if fnmatchcase(name, entry)]
    if not matches:
        raise ValueError(f"no file matches {entry!r}")
    if len(matches) > 1:
        raise ValueError(f"{len(matches)} files match {entry!r}, such as {matches[:2]}")
    images: dict[str, Image] = {}

    def load(paths: Sequence[str], inherited: Sequence[str]) -> None:
        # dyld loads all of an image's libraries before any of theirs.
        search = {}
        for path in paths:
            if path not in images:
                images[path], search[path] = _unpack(
                    archive, members[path], path, inherited, scratch
                )
        for path, rpaths in search.items():
            found = (
                next((place for place in library.paths if place in members), None)
                for library in images[path].libraries
            )
            load([place for place in found if place], rpaths)

    load(matches, [])
    return tuple(images.values())


def _unpack(
    archive: zipfile.ZipFile, member: str, path: str, inherited: Sequence[str], scratch: Path
) -> tuple[Image, list[str]]:
    with archive.open(member) as packed, tempfile.TemporaryFile(dir=scratch) as file:
        shutil.copyfileobj(packed, file)
        try:
            return _read_image(file, path, inherited)
        except (ValueError, LookupError, struct.error) as error:
            raise ValueError(f"{member} is not a readable arm64 Mach-O file: {error}") from error


def _read_image(file: IO[bytes], path: str, inherited: Sequence[str]) -> tuple[Image, list[str]]:
    """Return the image and its run paths, which the libraries it loads inherit."""
    start = _arm64_offset(file)
    end = file.seek(0, 2)

    def read(offset: int, size: int) -> bytes:
        if start + offset + size > end:
            raise ValueError("it is cut short")
        file.seek(start + offset)
        return file.read(size)

    magic, cpu, count, size, flags = struct.unpack("<II8xIII4x", read(0, 32))
    if (magic, cpu) != (_MAGIC, _ARM64):
        raise ValueError("it has another format or architecture")

    install_name, trie = None, None
    rpaths: list[str] = []
    needed: list[tuple[int, str]] = []
    binds: list[_Bind] = []
    for kind, command in _commands(read(32, size), count):
        if kind == _ID:
            install_name = _name(command)
        elif kind == _RPATH:
            rpaths += _expand(_name(command), path, [])
        elif kind in (_LOAD, _LOAD_WEAK, _REEXPORT, _LOAD_UPWARD):
            needed.append((kind, _name(command)))
        elif kind == _DYLD_INFO:
            # dyld binds the eager table, then the lazy one. Between them lies the coalesced one.
            eager, _, lazy, exported = struct.iter_unpack("<II", command[16:48])
            binds += [*_opcode_binds(read(*eager)), *_opcode_binds(read(*lazy))]
            trie = read(*exported)
        elif kind == _CHAINED_FIXUPS:
            binds += _chained_binds(read(*struct.unpack_from("<II", command, 8)))
        elif kind == _EXPORTS_TRIE:
            trie = read(*struct.unpack_from("<II", command, 8))
    if trie is None:
        raise ValueError("it has no export table")

    rpaths += inherited
    libraries = tuple(
        Library(
            name=name,
            paths=_expand(name, path, rpaths),
            weak=kind == _LOAD_WEAK,
            reexported=kind == _REEXPORT,
        )
        for kind, name in needed
    )
    exports = frozenset(map(digest, _exports(trie)))
    imports = []
    # With -flat_namespace even malloc is flat, and the system's symbols look like the host's.
    for name, ordinal, weak in dict.fromkeys(binds if flags & _TWO_LEVEL else []):
        if weak:
            continue
        if ordinal == _FLAT and digest(name) not in exports:
            imports.append(Import(name=name.decode(), library=None))
        elif ordinal > 0 and not libraries[ordinal - 1].system:
            imports.append(Import(name=name.decode(), library=ordinal - 1))
    image = Image(
        path=path,
        install_name=install_name,
        libraries=libraries,
        imports=tuple(imports),
        export_digests=exports,
    )
    return image, rpaths


def _arm64_offset(file: IO[bytes]) -> int:
    file.seek(0)
    layout = _FAT_ARCH.get(file.read(4))
    if layout is None:
        return 0
    for _ in range(int.from_bytes(file.read(4), "big")):
        cpu, offset = struct.unpack(layout, file.read(struct.calcsize(layout)))
        if cpu == _ARM64:
            return int(offset)
    raise ValueError("it holds only other architectures")


def _commands(data: bytes, count: int) -> Iterator[tuple[int, bytes]]:
    at = 0
    for _ in range(count):
        kind, size = struct.unpack_from("<II", data, at)
        if size < 8:
            raise ValueError("a load command is too short")
        yield kind & 0x7FFFFFFF, data[at : at + size]
        at += size


def _expand(name: str, loader: str, rpaths: Sequence[str]) -> tuple[str, ...]:
    """The places in site-packages that a name in the image at `loader` can stand for."""
    token, _, rest = name.partition("/")
    roots = {"@loader_path": [posixpath.dirname(loader)], "@rpath": rpaths}.get(token, [])
    return tuple(posixpath.normpath(posixpath.join(root, rest.lstrip("/"))) for root in roots)


def _exports(trie: bytes) -> Iterator[bytes]:
    pending = [(0, b"")] if trie else []
    seen = set()
    while pending:
        at, prefix = pending.pop()
        if at in seen:
            raise ValueError("its export table loops")
        seen.add(at)
        size, at = _uleb(trie, at)
        if size:
            yield prefix
        children = trie[at + size]
        at += size + 1
        for _ in range(children):
            edge = _string(trie, at)
            child, at = _uleb(trie, at + len(edge) + 1)
            pending.append((child, prefix + edge))


def _opcode_binds(data: bytes) -> Iterator[_Bind]:
    """Follow the BIND_OPCODE_* program of <mach-o/loader.h>, ignoring addresses."""
    at, name, ordinal, weak = 0, b"", 0, False
    while at < len(data):
        opcode, immediate = data[at] & 0xF0, data[at] & 0x0F
        at += 1
        if opcode == 0x10:  # SET_DYLIB_ORDINAL_IMM
            ordinal = immediate
        elif opcode == 0x20:  # SET_DYLIB_ORDINAL_ULEB
            ordinal, at = _uleb(data, at)
        elif opcode == 0x30:  # SET_DYLIB_SPECIAL_IMM
            ordinal = immediate and immediate - 16
        elif opcode == 0x40:  # SET_SYMBOL_TRAILING_FLAGS_IMM
            name, weak = _string(data, at), bool(immediate & 1)
            at += len(name) + 1
        elif opcode > 0xC0:
            raise ValueError(f"it uses bind opcode {opcode:#x}")
        elif opcode >= 0x90:  # the four kinds of DO_BIND
            yield name, ordinal, weak
        for _ in range({0x60: 1, 0x70: 1, 0x80: 1, 0xA0: 1, 0xC0: 2}.get(opcode, 0)):
            at = _uleb(data, at)[1]  # an addend, address or count


def _chained_binds(data: bytes) -> Iterator[_Bind]:
    """Read the import table of <mach-o/fixup-chains.h>."""
    table, names, count, kind, compressed = struct.unpack_from("<5I", data, 8)
    if compressed or kind not in (1, 2, 3):
        raise ValueError("its import table has an unknown format")
    layout, bits, name_shift = {1: ("<I", 8, 9), 2: ("<I4x", 8, 9), 3: ("<Q8x", 16, 32)}[kind]
    for index in range(count):
        (word,) = struct.unpack_from(layout, data, table + index * struct.calcsize(layout))
        ordinal = word % 2**bits
        if ordinal > 2**bits - 16:  # the special ordinals are negative
            ordinal -= 2**bits
        yield _string(data, names + (word >> name_shift)), ordinal, bool(word >> bits & 1)


def _name(command: bytes) -> str:
    return _string(command, *struct.unpack_from("<I", command, 8)).decode()


def _string(data: bytes, at: int) -> bytes:
    return data[at : data.index(0, at)]


def _uleb(data: bytes, at: int) -> tuple[int, int]:
    """Return a variable-length integer and the offset after it."""
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1
