"""What the link check keeps of a wheel."""

from hashlib import blake2b

from pydantic import BaseModel


def digest(symbol: bytes) -> str:
    """Shorten an exported name, since a large C++ library has about 100 MB of them."""
    return blake2b(symbol, digest_size=8).hexdigest()


class Library(BaseModel, frozen=True):
    """A library that an image asks for."""

    name: str
    paths: tuple[str, ...]  # where dyld would look, in order, relative to site-packages
    weak: bool
    reexported: bool

    @property
    def system(self) -> bool:
        return self.name.startswith(("/usr/lib/", "/System/"))


class Import(BaseModel, frozen=True):
    """A symbol without which an image does not load."""

    name: str
    library: int | None  # an index into Image.libraries, or None for a flat look-up


class Image(BaseModel, frozen=True):
    """One arm64 Mach-O file."""

    path: str  # relative to site-packages
    install_name: str | None
    libraries: tuple[Library, ...]
    imports: tuple[Import, ...]  # in the order dyld binds them, or by name in a large image
    export_digests: frozenset[str]

    def exports(self, symbol: str) -> bool:
        return digest(symbol.encode()) in self.export_digests


class WheelSymbols(BaseModel, frozen=True):
    """A wheel's entry image, then the images it pulls in, in the order dyld loads them."""

    images: tuple[Image, ...]
