"""What every Python under test is given: stacks on demand, and the user's files kept safe.

It must work on old Pythons, and it imports next to nothing, so that the case starts as it would
under plain `python`.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import faulthandler
import os
import sys
import time

import _firstbad_links

notes = ""  # the folder in which firstbad looks for what a run has to tell


def start(folder: str, mirrors: list[tuple[str, str, list[str]]], watched: str) -> None:
    """`mirrors` are folders of links, each with the real folder and the paths that are shared."""
    global notes
    if notes:  # Python may read a .pth file twice.
        return
    notes = folder
    _allow_stacks()
    _keep_bytecode_beside_sources()
    for private, real, shared in mirrors:
        _firstbad_links.protect(private, real, shared)
    if watched:
        _report_use(watched)
    _report_compile_time()


def note(name: str, text: str) -> None:
    try:
        with open(os.path.join(notes, name), "ab", buffering=0) as file:
            file.write(text.encode("utf-8", "replace"))
    except OSError:
        pass


def _allow_stacks() -> None:
    stacks = os.open(os.path.join(notes, "stacks"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    if sys.stderr:
        faulthandler.enable()
    # SIGURG is ignored by default and seldom claimed, so it is safe to send to any child.
    faulthandler.register(_signal.SIGURG, stacks, all_threads=True)


def _keep_bytecode_beside_sources() -> None:
    """Apple's Python writes it under ~/Library, where other environments could not share it."""
    if getattr(sys, "pycache_prefix", None) and "PYTHONPYCACHEPREFIX" not in os.environ:
        sys.pycache_prefix = None


def _report_compile_time() -> None:
    """Compiling bytecode does not count against the timeout, so note how long it takes."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    to_code = loader.source_to_code
    clock = time.monotonic  # Bound now, since a case may mock the clock.

    def timed(*arguments: object, **options: object) -> object:
        note("compiling", "\n")
        start = clock()
        try:
            return to_code(*arguments, **options)
        finally:
            note("compiling", f"{clock() - start:f} ")

    loader.source_to_code = timed


def _report_use(folder: str) -> None:
    """Note which of the files around a script it reads, so that an edit to one is noticed."""
    seen = set()

    def report(path: str) -> None:
        if path not in seen:
            seen.add(path)
            note("used", path + "\0")

    def on_event(event: str, arguments: tuple[object, ...]) -> None:
        if event in ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"):
            report("|")
        elif event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
            given = "." if arguments[0] is None else arguments[0]
            if not isinstance(given, (str, bytes, os.PathLike)):
                return
            # Any import that fails has every folder on the path listed.
            if event == "os.listdir" and "importlib" in sys._getframe(1).f_code.co_filename:
                return
            try:
                path = os.path.abspath(os.fsdecode(given))
            except OSError:  # The case has deleted its working folder.
                return
            if (path + "/").startswith(folder + "/") and "__pycache__" not in path:
                report(path[len(folder) + 1 :] or ".")

    if hasattr(sys, "addaudithook"):  # from Python 3.8
        sys.addaudithook(on_event)
    else:
        report("*")
