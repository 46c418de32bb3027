"""The templates, and the names that they can use."""

import shlex
from functools import cache, partial
from pathlib import Path

import jinja2

from firstbad.advice.workarounds import confirmation
from firstbad.files import slug
from firstbad.model.revisions import as_requirements, label, order, packages
from firstbad.report import advice, escape, faults, words
from firstbad.report.commands import install_command
from firstbad.report.site import addresses, prose
from firstbad.report.site.contents import Contents
from firstbad.report.site.loading import link_mark
from firstbad.report.site.marks import Mark, contradicted
from firstbad.results.cells import Cell
from firstbad.text import counted


def load_templates(site: Contents, **values: object) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape.printable(value) if type(value) is str else value,
    )
    reports = [report for each in site.summary.reports.values() for report in each]
    links = {address for report in reports for address in (report.link, report.source) if address}
    templates.filters["prose"] = cache(partial(prose.prose, links=links))
    templates.filters |= {"link": prose.link, "whole_words": prose.whole_words}
    for helper in (
        *(as_requirements, install_command, label, order, packages, run_arguments),
        *(confirmation, contradicted, counted, link_mark, Mark, slug),
    ):
        templates.globals[helper.__name__] = helper
    templates.globals |= {
        "addresses": addresses,
        "advice": advice,
        "faults": faults,
        "words": words,
    }
    templates.globals |= vars(site) | values
    templates.globals["profiles"] = {
        (profile.package, order(profile.version)): profile for profile in site.findings.profiles
    }
    return templates


def run_arguments(cell: Cell) -> str:
    pins = [part for name, v in cell.pins.items() for part in ("--with", f"{name}=={v}")]
    case = f"./{cell.case}" if cell.case.startswith("-") else cell.case
    return shlex.join([case, *pins, "--python", cell.python_series, "--rerun"])
