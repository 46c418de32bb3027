"""What `--help` says of each command, beside its options."""

from os.path import exists
from typing import NamedTuple


class Help(NamedTuple):
    about: str
    examples: dict[str, str]  # what to type after the command, and what it is for


OVERVIEW = """\
Find the release that broke your code. firstbad runs your script in isolated
environments, with other versions of its packages in each."""

FIRST_STEPS = """\
examples:
  # Which release of somelib made repro.py fail?
  firstbad bisect repro.py --package somelib --bad 2.0

  # It worked in March. What has changed?
  firstbad bisect repro.py --with somelib --good 2024-03-01

`firstbad COMMAND --help` gives the options of a command, and more examples."""

HELP = {
    "bisect": Help(
        "Name the release that broke or fixed a script, and the version bound that\n"
        "avoids it. The script fails by raising an error, by a failed assert, or by\n"
        "hanging. The exit status is 1 if no release is named.",
        {
            "repro.py --package somelib --bad 2.0": "Which release broke it, and is there a fix?",
            "repro.py --package somelib --good 1.4 --bad 2.0": "Search between two versions",
            "repro.py --with somelib --good 2024-03-01": "It worked on that day, and fails today",
            "repro.py --good old-freeze.txt --bad uv.lock": "Compare two sets of pins",
            "repro.py --package python --good 3.11 --bad 3.13": "Which Python broke it?",
            "repro.py --package somelib --bad 2.0 --commits": "Go on to the commit",
            "repro.py --package somelib --markdown > issue.md": "Write a bug report",
        },
    ),
    "shrink": Help(
        "Make a script or a notebook smaller, while it still passes with --good and\n"
        "fails in the same way with --bad. Without both, the release is searched for\n"
        "first. The result holds the failing versions, so that `uv run` reproduces it.\n"
        "Edited copies of your code are run, so take out whatever could do harm.\n"
        "The exit status is 1 if nothing is written.",
        {
            "app.py --package somelib --good 1.4 --bad 2.0 -o small.py": "Between two versions",
            "app.py --package somelib --bad 2.0 -o small.py": "Find the release, then shrink",
            "train.ipynb --good envs/old --bad envs/new -o small.py": "From a notebook to a script",
            "app.py --good old.txt --bad uv.lock -o small.py --budget 60": "Stop after a minute",
        },
    ),
    "run": Help(
        "Run a script in a fresh environment, and say whether it passes, crashes,\n"
        "hangs or gives a wrong result. The exit status is 1 unless it passes.",
        {
            "repro.py --with somelib==2.0": "Try one version",
            "repro.py --with somelib --as-of 2024-03-01": "Try what an install gave on that day",
        },
    ),
    "matrix": Help(
        "Run each case (a script in cases/, or a command in matrix.toml) with each\n"
        "combination of the versions that matrix.toml lists, save the results in\n"
        "results/, and print the table. `firstbad init` writes a first matrix.toml.",
        {
            "": "Run whatever has not been run yet",
            "--dry-run": "See what would run",
            "my_case --full": "Run cases/my_case.py with every release",
            "--fail-on-new --junit junit.xml": "In CI: fail on a new failure, and write a report",
        },
    ),
    "table": Help(
        "Print the results that `firstbad matrix` saved in results/: the releases\n"
        "that changed something, then a table that fits one screen.",
        {
            "": "One screen",
            "--all": "Every case in every environment",
            "--brief --format markdown": "One screen, for a README",
            "--format csv > results.csv": "Everything, for a spreadsheet",
        },
    ),
    "publish": Help(
        "Write the results in results/ as a static website.",
        {"site": "Then open site/index.html"},
    ),
    "check": Help(
        "Say which known faults your versions have, and what to do about them. It\n"
        "needs no network. The exit status is 1 if there is a fault.",
        {
            "": "The environment that is active",
            "requirements.txt --python 3.12": "A file of requirements, for that Python",
            "somelib==2.0 someplugin==1.1": "Versions that you think of installing",
            "--python ~/envs/work": "Another environment",
        },
    ),
    "init": Help(
        "Write a first matrix.toml, for `firstbad matrix` to run. In a library's\n"
        "folder, it runs the library's tests with old and new releases of its\n"
        "dependencies. Given packages, it lists their recent releases, and comes\n"
        "with a first script in cases/. No file is ever overwritten.",
        {
            "": "The library in this folder",
            "--workflow": "Also run it on GitHub every week, and publish the table",
            "somelib": "One package",
            "'somelib>=2' otherlib --python 3.11 --python 3.12": "Two packages on two Pythons",
        },
    ),
    "links": Help(
        "Find which releases of a plugin can load into which releases of its host, by\n"
        "reading their Mac wheels. It runs on any machine, and needs a [[link]] table\n"
        "in matrix.toml.",
        {"": "List the pairs that load", "--json": "Also name what the other pairs lack"},
    ),
    "offers": Help(
        "Work out the exact pins that install each combination on the platform that\n"
        "matrix.toml names as its target. It runs on any machine.",
        {"": "Resolve what is new", "--rerun": "Resolve everything again"},
    ),
    "validate": Help(
        "Check that the files in results/ are well formed. The exit status is 1 if\none is not.",
        {"": "Before you send results in a pull request"},
    ),
    "doctor": Help(
        "Test that firstbad catches hangs, crashes and stray processes on this\n"
        "machine. It takes about ten seconds, and needs no network.",
        {"": "Print a report that you can paste into an issue"},
    ),
    "cache": Help(
        "Show where firstbad keeps wheels and earlier runs, and how much room they take.",
        {"": "Show the sizes", "--clear": "Free the room"},
    ),
}

MATRIX_EXAMPLES = {
    "bisect": {"my_case": "Search the versions of matrix.toml with cases/my_case.py"},
    "run": {"my_case": "Run cases/my_case.py with the newest versions of matrix.toml"},
}


def has_matrix() -> bool:
    """Someone who came with one script is not told about matrices."""
    return exists("matrix.toml")


def examples(command: str) -> str:
    chosen = HELP[command].examples | (MATRIX_EXAMPLES.get(command, {}) if has_matrix() else {})
    blocks = [f"  # {why}\n  firstbad {command} {typed}".rstrip() for typed, why in chosen.items()]
    return "examples:\n" + "\n\n".join(blocks)
