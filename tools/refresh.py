"""Make again what results/ determines: the README's table and picture, and the shipped summary."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from firstbad.advice.summarise import summarise
from firstbad.config.project import Project
from firstbad.report.site.writer import write_site
from firstbad.results.findings import load_findings

ROOT = Path(__file__).parents[1]


def generated() -> dict[Path, str]:
    command = [sys.executable, "-m", "firstbad", "table", "--declared", "--format", "markdown"]
    table = subprocess.check_output(command, cwd=ROOT, text=True)
    readme = re.sub(
        r"(?s)(?<=<!-- table -->\n).*(?=<!-- /table -->)",
        lambda _: table,
        (ROOT / "README.md").read_text(),
    )
    summary = summarise(load_findings(Project(ROOT), print, compare=False))
    return {
        ROOT / "README.md": readme,
        ROOT / "src/firstbad/summary.json": summary.model_dump_json(exclude_none=True) + "\n",
    }


def take_picture(path: Path) -> None:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as site, sync_playwright() as playwright:
        write_site(load_findings(Project(ROOT), print), Path(site))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1500})
        page.goto(Path(site, "index.html").as_uri())
        page.screenshot(path=path)


if __name__ == "__main__":
    for file, text in generated().items():
        file.write_text(text)
    take_picture(ROOT / "docs/site.png")
