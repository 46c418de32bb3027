"""What search.js looks through: each fault, and each way in which an import fails."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from firstbad.config.case import Case
from firstbad.model.revisions import order
from firstbad.model.runs import FAILURES
from firstbad.model.signatures import without_numbers
from firstbad.report.faults import KINDS
from firstbad.report.ranges import version_range
from firstbad.report.site.addresses import case_page, link_page
from firstbad.report.site.catalog import Catalog
from firstbad.report.site.history import History
from firstbad.report.site.runs import Row, Runs
from firstbad.results.cells import Cell
from firstbad.results.facts import Link

MOST_ERRORS = 20  # for one case, whose message may differ in every environment
# How people describe each kind of fault, whatever its case happens to call it.
SYMPTOMS = {
    "silent": "silent wrong incorrect inaccurate bad different results values accuracy",
    "hang": "hang freeze frozen froze stuck stall deadlock forever",
    "crash": "crash abort exception segfault",
    "leak": "leak memory ram grow swap oom",
}
LOAD_SYMPTOMS = "import load dlopen symbol library missing"


@dataclass(frozen=True)
class Document:
    title: str
    kind: str
    note: str
    page: str
    errors: list[str]  # matched as phrases
    fields: list[str]  # matched by their words, the weightiest first


def search_data(catalog: Catalog, runs: Runs, history: History) -> list[dict[str, object]]:
    signatures = defaultdict(list)
    for cell in catalog.findings.cells:
        if cell.verdict in FAILURES and cell.signature:
            signatures[cell.case].append(cell.signature)
    documents = [_fault(name, signatures[name], catalog, history) for name in catalog.cases]
    documents += [*_missing_symbols(catalog), *_failed_imports(catalog, runs)]
    return [asdict(document) for document in documents]


def _fault(name: str, signatures: list[str], catalog: Catalog, history: History) -> Document:
    known, case = catalog.knowledge(name), catalog.findings.cases.get(name)
    errors = [*known.error_texts, *_distinct(signatures)]
    symptoms = [report.symptom for report in known.reports]
    return Document(
        title=catalog.case_title(name),
        kind=KINDS.get(known.severity, ""),
        note=history.since(name)[0],
        page=case_page(name),
        errors=errors,
        fields=[
            f"{name} {known.title}",
            f"{SYMPTOMS.get(known.severity or '', '')} {' '.join(errors)}",
            " ".join([known.cause, *symptoms, case.description if case else ""]),
            _identifiers(case) if case else "",
        ],
    )


def _missing_symbols(catalog: Catalog) -> Iterator[Document]:
    by_symbol: dict[tuple[str, ...], list[Link]] = defaultdict(list)
    for link in catalog.findings.links:
        if link.missing and not link.loads:
            by_symbol[link.missing, *link.pins].append(link)
    for (missing, host, plugin), links in by_symbol.items():
        hosts, plugins = (
            version_range(link.pins[axis] for link in links) for axis in (host, plugin)
        )
        newest = max(links, key=lambda link: order(link.pins[plugin]))
        title = f"The import fails: {plugin} does not fit {catalog.name(host, newest.pins[host])}"
        note = f"Among {plugin} {plugins} with {catalog.name(host)} {hosts}. Read from the wheels."
        fields = ["", f"{LOAD_SYMPTOMS} {missing}", title]
        yield Document(title, "does not load", note, link_page(newest), [missing], fields)


def _failed_imports(catalog: Catalog, runs: Runs) -> Iterator[Document]:
    by_error: dict[str, list[tuple[Row, Cell]]] = defaultdict(list)
    for row in (row for table in runs.tables for row in table.rows):
        for cell in [c for c in row.cells if c.verdict == "no-load" and c.signature][:1]:
            by_error[without_numbers(cell.signature)].append((row, cell))
    for (row, cell), *others in by_error.values():
        more = f", and with {len(others)} more" if others else ""
        note = f"With {catalog.named(cell.pins)}{more}: {runs.mark(cell).basis}."
        title = "The import fails: these versions do not go together"
        fields = ["", f"import load {cell.signature}"]
        yield Document(title, "does not load", note, row.page, [cell.signature], fields)


def _distinct(signatures: list[str]) -> list[str]:
    return list({without_numbers(each): each for each in signatures}.values())[:MOST_ERRORS]


def _identifiers(case: Case) -> str:
    code = re.sub(r"#.*", "", case.source)
    return " ".join(dict.fromkeys(re.findall(r"[A-Za-z_]\w{2,}", code)))
