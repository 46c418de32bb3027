"""All that the pages and the downloads are made from."""

from firstbad.report.site.answers import Answers
from firstbad.report.site.catalog import Catalog
from firstbad.report.site.history import History
from firstbad.report.site.installs import Installs
from firstbad.report.site.loading import link_tables
from firstbad.report.site.overview import Overview
from firstbad.report.site.recommendation import picks
from firstbad.report.site.runs import Runs
from firstbad.results.findings import Findings


class Contents:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.catalog = catalog = Catalog(findings)
        self.summary = catalog.summary
        self.runs = Runs(catalog)
        self.overview = Overview(catalog, self.runs)
        self.history = History(catalog, self.runs, self.overview)
        self.answers = Answers(catalog)
        self.installs = Installs(catalog)
        self.link_tables = link_tables(findings.links)
        self.picks = {python: picks(catalog, python) for python in catalog.pythons}
        usual = self.summary.python
        self.python = usual if usual in self.picks else next(reversed(self.picks), None)
