"""Every command and option. Only argparse is imported here, which keeps --help quick."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from firstbad import __version__
from firstbad.cli.help import FIRST_STEPS, HELP, OVERVIEW, examples, has_matrix
from firstbad.errors import UsageError, closest, did_you_mean

NOT_FOR_SHRINK = {
    "--compare-output": "each deletion changes the output. Add an assert on the value that differs",
    "--metric": "each deletion changes the figure. Have the script measure it, and assert a limit",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if found := re.match(r"(.*invalid choice: '(.*?)') \(choose from (.*)\)", message):
            choices = re.findall(r"[\w-]+", found[3])
            message = f"{found[1]}; {did_you_mean(found[2], choices)}"
        raise UsageError(f"{message} (see `{self.prog} --help`)")

    def options(self) -> list[str]:
        return [name for action in self._actions for name in action.option_strings]


class Once(argparse.Action):
    """For an option that people repeat, expecting both values to count."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: Any = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            hint = "; to compare Pythons, use `bisect --package python`, or a list in matrix.toml"
            parser.error(f"{option} can be given only once{hint if self.dest == 'python' else ''}")
        setattr(namespace, self.dest, value)


def parse(argv: list[str]) -> argparse.Namespace:
    layout = argparse.RawDescriptionHelpFormatter
    parser = Parser("firstbad", description=OVERVIEW, epilog=FIRST_STEPS, formatter_class=layout)
    parser.add_argument("--version", action="version", version=f"firstbad {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (job, add_options) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=job,
            description=HELP[name].about,
            epilog=examples(name),
            formatter_class=layout,
            allow_abbrev=False,
        )
        add_options(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    if not argv or argv[0] not in COMMANDS:
        return parser.parse_args(argv or ["--help"])
    command = commands.choices[argv[0]]
    is_runner = argv[0] in ("run", "bisect", "shrink")
    end = argv.index("--") if is_runner and "--" in argv else len(argv)
    arguments, extra = command.parse_known_intermixed_args(
        argv[1:end], argparse.Namespace(command=argv[0])
    )
    if extra:
        name = extra[0].partition("=")[0]
        if argv[0] == "shrink" and name in NOT_FOR_SHRINK:
            command.error(f"{name} does not work with shrink: {NOT_FOR_SHRINK[name]}")
        hint = f"; {did_you_mean(name, command.options())}" if name.startswith("-") else ""
        if is_runner:
            guess = closest(name, command.options()) if name.startswith("--") else None
            hint = "; put a command, or a script's own arguments, after --"
            hint = f"; did you mean {guess!r}? Or {hint[2:]}" if guess else hint
        command.error(f"unexpected argument {name!r}{hint}")
    if is_runner:
        rest = argv[end + 1 :]
        if arguments.case is None and not rest and argv[0] == "shrink":
            command.error("name the script or the notebook to shrink")
        if arguments.case is None and not rest:
            command.error("name a script, a test or a notebook, or give a command after --")
        arguments.case, arguments.arguments = (
            (arguments.case, rest) if arguments.case else (rest, [])
        )
        if argv[0] != "run" and {"--good", "--bad"} & {*rest} and not arguments.good:
            command.error("firstbad's own options, such as --good, go before the --")
        arguments.env = dict(arguments.env)
    return arguments


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return name, value


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, found {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(
            f"expected K/N with K from 1 to N, such as 2/5; found {text!r}"
        )
    return int(found[1]), int(found[2])


def _flag(parser: Parser, name: str, meaning: str) -> None:
    parser.add_argument(name, action="store_true", help=meaning)


def _matrix(parser: Parser) -> None:
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="run only these cases, each at its full size")
    add("-j", "--jobs", type=_count, metavar="N", help="cases at once (default: all that fit)")
    _flag(parser, "--full", "test every final release, not only the listed ones")
    _flag(parser, "--rerun", "run everything again, and reuse no earlier result")
    _flag(parser, "--dry-run", "list what would run, and why the rest would not")
    _flag(parser, "--adaptive", "run only enough to find the changes, and infer the other results")
    _flag(parser, "--between", "run only what makes the changes in results/ more exact")
    _flag(parser, "--fail-on-new", "exit 1 when something that was recorded as a pass now fails")
    _flag(parser, "--strict", "like --fail-on-new, but a failure with no record at all is new too")
    add("--junit", type=Path, metavar="FILE", help="also write the results there, as JUnit XML")
    add("--shard", type=_shard, metavar="K/N", help="run only the Kth of N equal parts")
    add("--only", action=Once, metavar="PINS", help="only these versions, as in a==1,b==none")
    add("--keep", type=Path, metavar="DIR", help="keep the environments there, for debugging")
    add("--scheduler", metavar="ADDRESS", help="send the work to the Dask cluster at this address")


def _run(parser: Parser) -> None:
    add, here = parser.add_argument, has_matrix()
    add("case", nargs="?", metavar="CASE_OR_SCRIPT" if here else "SCRIPT",
        help="a Python file, a test such as tests/test_a.py::test_b, or a notebook"
        + (", or the name of a case" if here else "")
        + ". Its arguments go after --; with no script, what follows -- is a command")  # fmt: skip
    _how_to_run(parser)


def _how_to_run(parser: Parser) -> None:
    add, here = parser.add_argument, has_matrix()
    add("--with", dest="requirements", action="append", default=[], metavar="REQUIREMENT",
        help="install this too, such as somelib==2.0, '.[test]' or '-r FILE'; repeat it for more"
        + ("; it overrides the versions in matrix.toml" if here else ""))  # fmt: skip
    add("--python", action=Once, metavar="X.Y",
        help=f"the Python to use (default: {'as in matrix.toml' if here else 'the running one'})",
    )  # fmt: skip
    add("--group", dest="groups", action="append", default=[], metavar="NAME",
        help="install this dependency group of the project too")  # fmt: skip
    add("--env", type=_variable, action="append", default=[], metavar="NAME=VALUE",
        help="set an environment variable for each run")  # fmt: skip
    add("--bad-if", metavar="REGEX", help="fail when the output has this, such as a warning")
    add("--timeout", type=float, metavar="SECONDS",
        help="call a run a hang if it takes longer (default: 120, or 600 for tests, commands "
        "and notebooks)")  # fmt: skip
    add("--stall", type=float, metavar="SECONDS",
        help="call a run a hang if it does no work for this long (default: 20)")  # fmt: skip
    add("--memory", metavar="SIZE",
        help="the most that a run may use, such as 2GB (default: half the machine's)")  # fmt: skip
    add("--share", action="append", default=[], metavar="PATH",
        help="let all runs use this part of your home, such as a download folder")  # fmt: skip
    add("--as-of", metavar="DATE",
        help="install other packages as they were on this day, at a time such as "
        "2025-01-03T16:00Z, or `today` (default: the project's lock, or the day "
        "that the version under test came out)")  # fmt: skip
    _flag(parser, "--rerun", "run everything again, and reuse no earlier result")


def _ends(parser: Parser) -> None:
    add = parser.add_argument
    default = "the first in matrix.toml" if has_matrix() else "the only one that --with names"
    add("--package", action=Once, metavar="NAME",
        help=f"the package whose releases to search, or `python` (default: {default})")  # fmt: skip
    add("--good", action=Once, metavar="X",
        help="where the script passes: a version, a date, a time, a git revision (its lock), "
        "REV:FILE, pins such as a==1,b==2, a file of pins or an environment's folder "
        "(default: search for one)")  # fmt: skip
    add("--bad", action=Once, metavar="X",
        help="where it fails, in the same forms (default: the newest, or the working tree's lock "
        "if --good is a revision)")  # fmt: skip
    _flag(parser, "--pre", "try pre-releases too")


def _same_failure(parser: Parser) -> None:
    add = parser.add_argument
    _flag(parser, "--flaky", "the script fails only in some runs, so repeat them")
    add("--confidence", type=float, default=0.999, metavar="P",
        help="how sure a --flaky search must be (default: 0.999)")  # fmt: skip
    add("--match", choices=["exact", "signature", "words", "type", "verdict", "any"],
        default="signature", metavar="HOW",
        help="how alike two failures must be to count as the same bug. From strict to loose: "
        "exact, signature (default: the same error, but for versions and decimals), words (but "
        "for any numbers), type, verdict, any")  # fmt: skip
    add("--match-text", metavar="REGEX", help="count only failures whose error or log has this")


def _bisect(parser: Parser) -> None:
    add = parser.add_argument
    _ends(parser)
    _flag(parser, "--markdown", "print the answer as a bug report, with commands that reproduce it")
    _same_failure(parser)
    add("--metric", choices=["time", "memory"],
        help="search for a slowdown or a leak: bad means slower, or larger")  # fmt: skip
    add("--factor", type=float, metavar="F",
        help="with --metric, bad is F times the good figure (default: worked out)")  # fmt: skip
    add("-j", "--jobs", type=_count, metavar="N",
        help="runs at once (default: all that fit, up to 4)")  # fmt: skip
    _flag(parser, "--commits", "go on from the release to the commit, in a clone of its repository")
    add("--repo", action=Once, metavar="URL_OR_PATH",
        help="the repository for --commits (default: as in the package's metadata)")  # fmt: skip
    _flag(parser, "--compare-output", "fail when the script prints something else than with --good")
    add("--tolerance", type=float, default=1e-6, metavar="X",
        help="the relative difference that --compare-output allows (default: 1e-6)")  # fmt: skip
    _run(parser)


def _shrink(parser: Parser) -> None:
    add = parser.add_argument
    add("case", nargs="?", metavar="SCRIPT",
        help="a Python file or a notebook, which is never changed. Its arguments go after --",
    )  # fmt: skip
    add("-o", "--output", required=True, metavar="FILE",
        help="where to write the result: a .py file or, for a notebook, also .ipynb")  # fmt: skip
    add("--budget", type=float, default=300, metavar="SECONDS",
        help="stop shrinking after this long, and keep the best so far (default: 300)")  # fmt: skip
    add("-j", "--jobs", type=_count, metavar="N",
        help="1 runs the two sides in turn, and not at once")  # fmt: skip
    _ends(parser)
    _same_failure(parser)
    _how_to_run(parser)


def _table(parser: Parser) -> None:
    parser.add_argument("cases", nargs="*", metavar="CASE", help="show only these cases")
    parser.add_argument("--format", choices=["text", "markdown", "csv", "json"], default="text",
        help="text is one screen (default); the others hold everything")  # fmt: skip
    _flag(parser, "--all", "show every case in every environment")
    _flag(parser, "--brief", "show one screen, also in Markdown")
    _flag(parser, "--declared", "show only the combinations that matrix.toml lists")


def _publish(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write it")


def _check(parser: Parser) -> None:
    add = parser.add_argument
    add("pins", nargs="*", metavar="FILE_OR_PIN",
        help="a file of requirements or pins in any usual format, - for standard input, or pins "
        "such as a==1.0 (default: the active environment)")  # fmt: skip
    add("--python", action=Once, metavar="PYTHON",
        help="an interpreter, an environment's folder, or a version such as 3.12")  # fmt: skip
    add("--summary", type=Path, metavar="FILE", help="use this copy of the site's results.json")
    add("--write-pins", type=Path, metavar="FILE",
        help="save the exact pins of the advised environment there")  # fmt: skip


def _init(parser: Parser) -> None:
    add = parser.add_argument
    add("packages", nargs="*", metavar="PACKAGE",
        help="a name, or a range such as 'rich>=13' (default: the dependencies of the library "
        "in this folder)")  # fmt: skip
    add("--python", action="append", metavar="X.Y",
        help="the Python to use (default: all that the library allows, or else the running one); "
        "repeat it to test several")  # fmt: skip
    _flag(parser, "--workflow", "write a GitHub workflow that runs the matrix every week")
    add("--source", action=Once, metavar="URL",
        help="where that workflow installs firstbad from, such as git+https://HOST/firstbad "
        "(default: the git URL that this one came from)")  # fmt: skip


def _offers(parser: Parser) -> None:
    _flag(parser, "--rerun", "resolve again what is already resolved")


def _cache(parser: Parser) -> None:
    _flag(parser, "--clear", "empty the cache")


COMMANDS = {
    "bisect": ("Name the release that broke or fixed a script", _bisect),
    "shrink": ("Cut a failing script down to a minimal example", _shrink),
    "run": ("Run a script in one fresh environment", _run),
    "check": ("Say what is known about your own versions", _check),
    "init": ("Start a matrix: your scripts against many versions", _init),
    "matrix": ("Run the matrix, save the results and print the table", _matrix),
    "table": ("Print the saved results", _table),
    "publish": ("Write the saved results as a website", _publish),
    "links": ("Read from wheels which plugin loads into which host", lambda parser: None),
    "offers": ("Work out exact pins for the matrix's target platform", _offers),
    "validate": ("Check the saved results, as for a pull request", lambda parser: None),
    "doctor": ("Test that hangs and crashes are caught on this machine", lambda parser: None),
    "cache": ("Show or clear the cache", _cache),
}
