"""What dyld would fail to find when a host opens a plugin with every symbol bound at once."""

from collections.abc import Iterator, Sequence

from firstbad.linkcheck.symbols import Image, Library, WheelSymbols

# The static linker ties each symbol that a system library exports to that library, so what it
# leaves flat is the host's to supply. The exceptions are the calls that the linker itself adds,
# and Python's C API, which comes from the interpreter.
_RUNTIME = ("_objc_", "dyld_stub_binder", "_Py", "__Py")


def missing(plugin: WheelSymbols, host: WheelSymbols) -> list[str]:
    """List the libraries, then the symbols, that stop the plugin from loading.

    The first is the one dyld's error names. The list is empty when the pair links. Symbols
    expected of a library that is itself missing are left out.
    """
    return list(dict.fromkeys([*_libraries(plugin, host), *_symbols(plugin, host)]))


def _libraries(plugin: WheelSymbols, host: WheelSymbols) -> Iterator[str]:
    loaded = host.images + plugin.images
    for image in plugin.images:
        for library in image.libraries:
            if not (library.system or library.weak or _find(library, loaded)):
                yield library.name


def _symbols(plugin: WheelSymbols, host: WheelSymbols) -> Iterator[str]:
    loaded = host.images + plugin.images
    # Both entries are opened locally, which hides them, but not what they pull in.
    visible = host.images[1:] + plugin.images[1:]
    for image in plugin.images:
        for symbol in image.imports:
            name = symbol.name
            if symbol.library is None:
                met = name.startswith(_RUNTIME) or any(other.exports(name) for other in visible)
            else:
                source = _find(image.libraries[symbol.library], loaded)
                met = source is None or _supplies(source, name, loaded)
            if not met:
                yield name


def _find(library: Library, loaded: Sequence[Image]) -> Image | None:
    """Like dyld, take a loaded image of that install name before searching the disk."""
    by_name = (image for image in loaded if image.install_name == library.name)
    by_path = (image for path in library.paths for image in loaded if image.path == path)
    return next(by_name, None) or next(by_path, None)


def _supplies(image: Image, symbol: str, loaded: Sequence[Image]) -> bool:
    """Whether the image, or one that it re-exports, may export the symbol."""
    if image.exports(symbol):
        return True
    others = [other for other in loaded if other is not image]  # re-exports can form a cycle
    return any(
        library.system or ((inner := _find(library, others)) and _supplies(inner, symbol, others))
        for library in image.libraries
        if library.reexported
    )
