"""Telling a file's format from its content, since standard input has no name."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

from firstbad.config import values
from firstbad.config.commits import File, text_of
from firstbad.config.formats import (
    environment_yml,
    json_list,
    lines,
    pdm_lock,
    pipenv,
    poetry_lock,
    pylock,
    pyproject,
    uv_lock,
)
from firstbad.config.formats.entries import Listing, Origin, Parts, Role, Table
from firstbad.config.tables import parse_toml
from firstbad.errors import UsageError
from firstbad.files import decode
from firstbad.model.revisions import PYTHON

STANDARD_INPUT = Path("-")

_JSON = re.compile(r"^\s*(\{|\[\s*[{\]])", re.MULTILINE)
_TOML = re.compile(r"^\s*\[\[?[\w.\"' -]+\]\]?\s*(#.*)?$|^packages\s*=\s*\[", re.MULTILINE)
_YAML = re.compile(r"^ *dependencies\s*:", re.MULTILINE)


def load(path: File, parts: Parts | None = None) -> Listing:
    """With no `parts`, a lock gives what its own tool would install unasked."""
    if path == STANDARD_INPUT:
        source = "standard input"
        text = decode(sys.stdin.buffer.read() if sys.stdin else b"", source)
    else:
        source, text = str(path), text_of(path)
    with values.blaming(source):
        try:
            listing = _parse(text, path, source, parts)
        except KeyError as error:
            raise ValueError(f"not a file of requirements or pins: it lacks {error}") from None
        except (TypeError, AttributeError):
            raise ValueError("not a file of requirements or pins that firstbad knows") from None
    if parts is None or not _TOML.search(text):  # A project's lock may hold only the project.
        _require_releases(listing)
    if parts is None:
        return listing
    groups = listing.default_groups | parts.groups
    return replace(listing, default_groups=groups, extras=parts.extras, includes_extras=False)


def _require_releases(listing: Listing) -> None:
    unreadable = [entry for entry in listing.entries if entry.unreadable]
    asking = [
        entry
        for entry in listing.entries
        if entry.role is Role.REQUIREMENT and entry.name not in ("", PYTHON)
    ]
    releases = [entry for entry in asking if entry.origin is not Origin.ELSEWHERE]
    # Code and prose have the odd line that reads as a requirement, such as "pass" or "return 1".
    # So good lines must outweigh the others, and one with a version such as 1.2 counts for more.
    likely = [entry for entry in releases if entry.origin is not Origin.NATIVE]
    weight = sum(4 if "." in entry.condition else 1 for entry in likely)
    if releases and (not unreadable or weight > len(unreadable)):
        return
    if unreadable:
        raise UsageError(
            f"{unreadable[0].where}: expected a requirement such as name==1.2, "
            f"found {unreadable[0].unreadable!r:.80}"
        )
    if any(entry.origin is Origin.ELSEWHERE for entry in listing.entries):
        raise UsageError(
            f"{listing.source}: holds only folders and addresses, and no release on an index; "
            "give the output of `pip list`"
        )
    raise UsageError(f"{listing.source}: holds no requirements; expected lines such as name==1.2")


def _parse(text: str, path: File, source: str, parts: Parts | None) -> Listing:
    if path.name.endswith(".toml") or _TOML.search(text):
        return _from_toml(text, parse_toml(text, source), path, source, parts)
    if start := _JSON.search(text):
        return _from_json(text, start.start(1), source, parts)
    if _YAML.search(text):
        return Listing(source, list(environment_yml.entries(text, path, source)))
    return Listing(source, list(lines.entries(text, path, source)), includes_extras=True)


def _from_json(text: str, start: int, source: str, parts: Parts | None) -> Listing:
    try:
        # pip's and uv's notices may have been saved before or after it.
        document, _ = json.JSONDecoder().raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from None
    if "_meta" in document:
        return Listing(source, list(pipenv.entries(document, source, parts)))
    packages = document if isinstance(document, list) else document.get("packages", [])
    return Listing(source, list(json_list.entries(packages, source)))


def _from_toml(text: str, document: Table, path: File, source: str, parts: Parts | None) -> Listing:
    if isinstance(document.get("packages"), list):
        return pylock.listing(document, source)
    if "packages" in document:
        return Listing(source, list(pipenv.entries(document, source, parts)))
    if "package" not in document:
        return Listing(source, list(pyproject.entries(document, path, source)))
    if "lock_version" in document.get("metadata", {}):
        return Listing(source, list(pdm_lock.entries(document, source, parts)))
    if _is_poetry_lock(document):
        entries = poetry_lock.entries(document, path, source, parts)
        return Listing(source, list(entries), includes_extras=True)
    return Listing(source, list(uv_lock.entries(text, document, source, parts)))


def _is_poetry_lock(lock: Table) -> bool:
    tables = [lock.get("metadata", {}), *lock["package"]]
    return any(
        "python-versions" in table or "markers" in table or "type" in table.get("source", {})
        for table in tables
    )
