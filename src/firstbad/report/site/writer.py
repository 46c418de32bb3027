"""Write the site's files."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import jinja2

from firstbad.errors import UsageError
from firstbad.model.revisions import as_requirements
from firstbad.report import data
from firstbad.report.badge import badge
from firstbad.report.site import addresses
from firstbad.report.site.contents import Contents
from firstbad.report.site.grids import grid_data
from firstbad.report.site.markdown import site_markdown
from firstbad.report.site.search import search_data
from firstbad.report.site.spreadsheet import write_spreadsheet
from firstbad.report.site.templating import load_templates
from firstbad.results.findings import Findings

OWN_FOLDERS = ("env", "case", "links", "pins", "static")
OWN_FILES = (
    "index.html",
    "results.json",
    "results.csv",
    "results.md",
    "everything.csv",
    "badge.svg",
)
MARKER = ".firstbad"


def write_site(
    findings: Findings, folder: Path, *, through_nox: bool = False, repository: str = ""
) -> None:
    """`through_nox` says how readers run firstbad here, and `repository` where they can get it."""
    _clear(folder)
    site = Contents(findings)
    program = "nox -s run --" if through_nox else "firstbad run"
    templates = load_templates(site, program=program, repository=repository)
    shutil.copytree(Path(__file__).with_name("static"), folder / "static", dirs_exist_ok=True)
    (folder / "static/answers").mkdir()

    for path, template, values in _pages(site):
        page = templates.get_template(template).render(root="../" * path.count("/"), **values)
        (folder / path).write_text(page, encoding="utf-8")
    # Scripts rather than JSON, since a page opened from file:// may not fetch anything else.
    for path, content in _data_files(site, templates):
        text = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
        (folder / path).write_text(f"DATA[{json.dumps(path)}] = {text};\n")
    _write_downloads(site, folder)


def _pages(site: Contents) -> Iterator[tuple[str, str, dict[str, object]]]:
    yield "index.html", "index.html", {}
    for name in site.catalog.cases:
        yield addresses.case_page(name), "case.html", {"name": name}
    for table in site.runs.tables:
        for row in table.rows:
            yield row.page, "environment.html", {"table": table, "row": row}
    for links in site.link_tables:
        for version in links.rows:
            path = addresses.host_page(links.host, version, links.plugin)
            yield path, "links.html", {"table": links, "version": version}


def _data_files(site: Contents, templates: jinja2.Environment) -> Iterator[tuple[str, object]]:
    yield "static/data.js", grid_data(site.catalog, site.runs, site.overview)
    yield "static/documents.js", search_data(site.catalog, site.runs, site.history)
    if site.answers.has_form:
        draw = vars(templates.get_template("advice.html").module)["block"]
        yield from site.answers.files(lambda block: draw(block, "").strip())


def _write_downloads(site: Contents, folder: Path) -> None:
    findings = site.findings
    for lock in (lock for lock in findings.offers if lock.install):
        lines = "".join(f"{pin}\n" for pin in as_requirements(lock.install))
        (folder / addresses.pins_file(lock)).write_text(lines, encoding="utf-8")
    (folder / "badge.svg").write_text(badge(findings), encoding="utf-8")
    (folder / "results.md").write_text(site_markdown(site), encoding="utf-8")
    with (folder / "everything.csv").open("w", encoding="utf-8", newline="") as out:
        write_spreadsheet(out, site)
    with (folder / "results.csv").open("w", encoding="utf-8", newline="") as out:
        data.write_csv(out, findings.cells)
    with (folder / "results.json").open("w", encoding="utf-8") as out:
        data.write_json(out, findings.lists(), summary=site.summary.model_dump(mode="json"))


def _clear(folder: Path) -> None:
    """Replace an earlier site, and leave all else in the folder alone."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: expected a folder, found a file")
    taken = [name for name in (*OWN_FILES, *OWN_FOLDERS) if (folder / name).exists()]
    if taken and not (folder / MARKER).exists():
        raise UsageError(
            f"{folder}: it holds {taken[0]}, which firstbad did not write; use another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name in (MARKER, ".nojekyll"):
        (folder / name).touch()
    for name in OWN_FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir()
