"""Write the site's files."""

import json
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import jinja2

from firstbad.advice.adviser import Adviser
from firstbad.advice.summarise import from_lock, summarise
from firstbad.advice.workarounds import confirmation
from firstbad.config.matrix import Matrix
from firstbad.errors import UsageError
from firstbad.model.revisions import as_requirements, label
from firstbad.report import advice, commands, data, escape, words
from firstbad.report.site.marks import Mark, contradicted
from firstbad.report.site.views import Row, Views, case_page, host_page, link_page, offer_file
from firstbad.report.table import as_markdown
from firstbad.results.cells import Cell, Record
from firstbad.results.facts import Lock
from firstbad.results.findings import Findings
from firstbad.results.store import Damaged, read
from firstbad.text import counted

HERE = Path(__file__).parent
OWN_FOLDERS = ("env", "case", "links", "pins", "static")
OWN_FILES = ("index.html", "results.json", "results.csv", "results.md")
MARKER = ".firstbad"


def write_site(findings: Findings, folder: Path, *, through_nox: bool = False) -> None:
    """`through_nox` says how the site's readers are to run firstbad in this project."""
    _clear(folder)
    views, summary = Views(findings), summarise(findings)
    adviser = Adviser(summary)
    templates = _templates(views, summary.title or ", ".join(summary.axes) or "firstbad")

    templates.globals["program"] = "nox -s run --" if through_nox else "firstbad run"

    def page(path: str, template: str, **values: object) -> None:
        text = templates.get_template(template).render(root="../" * path.count("/"), **values)
        (folder / path).write_text(text, encoding="utf-8")

    axes = frozenset(summary.axes)
    best = adviser.recommend(axes) if axes else None
    without_gpu = adviser.recommend(axes - set(summary.gpu_axes)) if summary.gpu_axes else None
    page(
        "index.html",
        "index.html",
        summary=summary,
        best=best or without_gpu,
        without_gpu=best and without_gpu,
    )
    for section, rows in zip(views.sections, views.rows, strict=True):
        for row in rows:
            page(
                row.page,
                "environment.html",
                section=section,
                row=row,
                records=_records(row, findings),
            )
    for name in views.case_names:
        page(case_page(name), "case.html", name=name, case=findings.cases.get(name))
    for host, plugin, _, grid_rows in views.link_grids():
        for version, links in grid_rows.items():
            path = host_page(host, version, plugin)
            page(path, "links.html", host=host, version=version, plugin=plugin, row=links)
    for offer in (offer for offer in findings.offers if offer.install):
        lines = "".join(f"{pin}\n" for pin in as_requirements(offer.install))
        (folder / f"{offer_file(offer)}.txt").write_text(lines, encoding="utf-8")

    shutil.copytree(HERE / "static", folder / "static", dirs_exist_ok=True)
    grid = json.dumps(views.grid(), separators=(",", ":")).replace("<", "\\u003c")
    (folder / "static/data.js").write_text(f"const GRID = {grid};\n")
    (folder / "results.md").write_text(as_markdown(findings) + "\n", encoding="utf-8")
    with (folder / "results.csv").open("w", encoding="utf-8", newline="") as out:
        data.write_csv(out, findings.cells)
    with (folder / "results.json").open("w", encoding="utf-8") as out:
        data.write_json(out, findings.lists(), summary=summary.model_dump(mode="json"))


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


def _records(row: Row, findings: Findings) -> Iterator[tuple[Cell, Record]]:
    """The logs are read again for each page, so that they are never all in memory."""

    for cell in row.cells:
        try:
            record = read(findings.files[id(cell)])
        except Damaged:
            record = None
        yield cell, record if isinstance(record, Record) else Record(**vars(cell))


def _templates(views: Views, title: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape.printable(value) if type(value) is str else value,
    )
    helpers = (case_page, link_page, offer_file, contradicted, install_command, run_arguments)
    templates.globals |= {
        f.__name__: f for f in (*helpers, as_requirements, confirmation, counted, label)
    }
    templates.filters["basis"] = words.basis
    templates.globals |= {"Mark": Mark, "words": words, "advice": advice, "commands": commands}
    templates.globals |= {"views": views, "findings": views.findings, "title": title}
    return templates


def install_command(offer: Lock, matrix: Matrix | None) -> str:
    pins_file = f"{Path(offer_file(offer)).name}.txt" if offer.overridden else ""
    return commands.install_command(from_lock(offer, matrix), pins_file)


def run_arguments(cell: Cell) -> str:
    pins = [part for name, v in cell.pins.items() for part in ("--with", f"{name}=={v}")]
    case = f"./{cell.case}" if cell.case.startswith("-") else cell.case
    return shlex.join([case, *pins, "--python", cell.python_series, "--rerun"])
