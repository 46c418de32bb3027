"""Files that are put into an environment for one run, and taken out again."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

SITE_PACKAGES = "lib/python*/site-packages"  # in the place of a file; the * is filled in


@contextlib.contextmanager
def added_to(environment: Path, files: Mapping[str, bytes]) -> Iterator[None]:
    """So the environment depends only on its pins, and can serve any other run afterwards."""
    paths, folders = [], []
    for place, content in files.items():
        if place.startswith(SITE_PACKAGES):
            place = place.replace(SITE_PACKAGES, str(next(environment.glob(SITE_PACKAGES))), 1)
        path = environment / place
        folders += [folder for folder in reversed(path.parents) if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755)
        paths.append(path)
    try:
        yield
    finally:
        # Whatever cannot be removed marks the environment as written to, and it is thrown away.
        for path in paths:
            with contextlib.suppress(OSError):
                path.unlink()
                for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*"):
                    bytecode.unlink()
        for folder in reversed(folders):
            for each in (folder / "__pycache__", folder):
                with contextlib.suppress(OSError):
                    each.rmdir()
