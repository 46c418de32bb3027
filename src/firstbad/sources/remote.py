"""Talking to an index. Imported only when needed, so that a rerun never loads an HTTP client."""

import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from packaging.version import InvalidVersion, Version
from pypi_simple import (
    PYPI_SIMPLE_ENDPOINT,
    DigestMismatchError,
    DistributionPackage,
    ProjectPage,
    PyPISimple,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)

from firstbad.errors import HarnessError, IndexFault
from firstbad.sources.connection import new_session
from firstbad.sources.releases import File, Release
from firstbad.sources.settings import Source, Sources, is_on
from firstbad.text import without_credentials

TIMEOUT = (10, 60)
_PROBLEMS = (
    OSError,
    ValueError,
    DigestMismatchError,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)


def list_releases(sources: Sources, name: str) -> list[Release]:
    by_version: dict[Version, list[DistributionPackage]] = defaultdict(list)
    source, listed = _find(sources, name)
    for file in listed:
        try:
            if file.package_type in ("wheel", "sdist"):
                by_version[Version(file.version or "")].append(file)
        except InvalidVersion:
            continue
    return [
        Release(
            package=name,
            version=str(version),
            files=tuple(File(file.filename, file.upload_time, file.size or 0) for file in files),
            yanked=all(file.is_yanked for file in files),
            requires_python=min(file.requires_python or "" for file in files),
            page=release_page(source.url, name, str(version)),
        )
        for version, files in sorted(by_version.items())
    ]


def release_page(index: str, name: str, version: str) -> str | None:
    """Only the default index, and its twin for trials, are known to have such pages."""
    host = urlsplit(index).hostname or ""
    if host.removeprefix("test.") != urlsplit(PYPI_SIMPLE_ENDPOINT).hostname:
        return None
    return f"https://{host}/project/{name}/{quote(version)}/"


def download(sources: Sources, name: str, filename: str, destination: Path) -> None:
    source, files = _find(sources, name)
    file = next((file for file in files if file.filename == filename), None)
    if file is None:
        raise HarnessError(f"the index no longer lists {filename}; run the command again")
    try:
        with _client(sources, source) as client:
            client.download_package(file, destination, verify=bool(file.digests), timeout=TIMEOUT)
    except _PROBLEMS as error:
        raise _unreachable(source, f"download {filename}", error) from None


def _find(sources: Sources, name: str) -> tuple[Source, list[DistributionPackage]]:
    if is_on(sources.connection, "UV_OFFLINE"):
        raise HarnessError(f"the releases of {name} cannot be listed offline; unset UV_OFFLINE")
    for source in sources.by_priority:
        try:
            if files := _page(sources, source, name):
                return source, files
        except _PROBLEMS as error:
            raise _unreachable(source, f"list the releases of {name}", error) from None
    return source, []


def _page(sources: Sources, source: Source, name: str) -> list[DistributionPackage]:
    if source.url.startswith("file:"):
        page = Path(url2pathname(urlsplit(source.url).path), name, "index.html")
        return ProjectPage.from_html(name, page.read_text()).packages if page.exists() else []
    with _client(sources, source) as client:
        url = client.get_project_url(name)
        response = client.s.get(url, headers={"Accept": client.accept}, timeout=TIMEOUT)
    if response.status_code == 404:
        return []
    response.raise_for_status()
    listing = ProjectPage.from_response(response, name)
    files = [file for file in listing.packages if file.version]
    if not (files or listing.repository_version or _is_empty_listing(response.text)):
        raise ValueError(
            "it answered with a page that is not a list of files, such as a login page"
        )
    return files


def _is_empty_listing(html: str) -> bool:
    words = re.sub(r"<[^>]*>", " ", html).lower().split()
    return not words or words[:2] == ["links", "for"]


def _client(sources: Sources, source: Source) -> PyPISimple:
    return PyPISimple(source.url, session=new_session(source, sources.connection))


def _unreachable(source: Source, task: str, error: BaseException) -> HarnessError:
    while cause := error.__cause__ or error.__context__:
        error = cause
    text = f"could not {task} from the index at {source.url}: {error}".splitlines()[0]
    return IndexFault(without_credentials(text))
