"""Every command and option. Only argparse is imported here, which keeps --help quick."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from firstbad import __version__
from firstbad.errors import UsageError, did_you_mean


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
    parser = Parser(prog="firstbad", description="Find the release that broke your code.")
    parser.add_argument("--version", action="version", version=f"firstbad {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (job, add_options) in COMMANDS.items():
        command = commands.add_parser(name, help=job, description=job, allow_abbrev=False)
        add_options(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    if not argv or argv[0] not in COMMANDS:
        return parser.parse_args(argv or ["--help"])
    command = commands.choices[argv[0]]
    arguments, extra = command.parse_known_intermixed_args(
        argv[1:], argparse.Namespace(command=argv[0])
    )
    if extra:
        name = extra[0].partition("=")[0]
        hint = f"; {did_you_mean(name, command.options())}" if name.startswith("-") else ""
        command.error(f"unexpected argument {name!r}{hint}")
    return arguments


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
    add("cases", nargs="*", metavar="CASE", help="only these cases, each at its full size")
    add("-j", "--jobs", type=_count, metavar="N", help="cases at once (default: all that fit)")
    _flag(parser, "--full", "every final release, not only the listed ones")
    _flag(parser, "--rerun", "run again what this machine has already judged")
    _flag(parser, "--dry-run", "list what would run, and why the rest would not")
    _flag(parser, "--adaptive", "find the boundaries and infer the cells between")
    _flag(parser, "--between", "run only what pins down the changes in results/, as after shards")
    _flag(parser, "--fail-on-new", "exit 1 when a cell is worse than the recorded one")
    add("--shard", type=_shard, metavar="K/N", help="only the Kth of N even parts")
    add("--only", action=Once, metavar="PINS", help="only these, as in a==1,b==none")
    add("--keep", type=Path, metavar="DIR", help="keep the environments there, for debugging")
    add("--scheduler", metavar="ADDRESS", help="send the work to a Dask cluster")


def _run(parser: Parser) -> None:
    add = parser.add_argument
    add("case", metavar="CASE_OR_SCRIPT")
    add("--with", dest="requirements", action="append", default=[], metavar="REQUIREMENT",
        help="also install this; it can pin an axis of the matrix (repeatable)")  # fmt: skip
    add("--python", action=Once, metavar="X.Y", help="default: the matrix's, else the running one")
    add("--timeout", type=float, metavar="SECONDS", help="in all (default: 120)")
    add("--stall", type=float, metavar="SECONDS", help="with no work done (default: 20)")
    add("--memory", metavar="SIZE", help="such as 2GB (default: half the machine's)")
    add("--share", action="append", default=[], metavar="PATH",
        help="let all runs use this part of your home, such as a download folder")  # fmt: skip
    add("--as-of", metavar="DATE", help="resolve other dependencies as of this day, or `today`")
    _flag(parser, "--rerun", "run again what this machine has already judged")


def _bisect(parser: Parser) -> None:
    add = parser.add_argument
    add("--package", action=Once, metavar="NAME",
        help="whose releases to search, or `python` (default: the first axis)")  # fmt: skip
    add("--good", action=Once, metavar="X",
        help="a version, a date, pins (a==1,b==2), a file of pins or an environment")  # fmt: skip
    add("--bad", action=Once, metavar="X", help="the same; given alone, the search starts there")
    _flag(parser, "--flaky", "the failure shows only in some runs")
    add("--confidence", type=float, default=0.999, metavar="P", help="for --flaky (default: 0.999)")
    _flag(parser, "--pre", "try pre-releases too")
    add("--match", choices=["exact", "signature", "words", "type", "verdict", "any"],
        default="signature", help="how alike failures must be (default: signature)")  # fmt: skip
    add("--match-text", metavar="REGEX", help="instead, a failure whose signature or log has this")
    _flag(parser, "--compare-output", "output that differs from the good end's is a wrong result")
    add("--tolerance", type=float, default=1e-6, metavar="X", help="relative (default: 1e-6)")
    _run(parser)


def _table(parser: Parser) -> None:
    parser.add_argument("--format", choices=["text", "markdown", "csv", "json"], default="text")
    _flag(parser, "--declared", "only the combinations that matrix.toml lists")


def _publish(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")


def _check(parser: Parser) -> None:
    add = parser.add_argument
    add("pins", nargs="*", metavar="FILE_OR_PIN",
        help="a file of requirements or pins in any usual format, - for standard input, or pins "
        "such as a==1.0 (default: the active environment)")  # fmt: skip
    add("--python", action=Once, metavar="PYTHON",
        help="an interpreter or an environment's folder to read, or your version, such as 3.12")  # fmt: skip
    add("--summary", type=Path, metavar="FILE", help="use this copy of the site's results.json")
    add("--write-pins", type=Path, metavar="FILE",
        help="save the exact pins of the advised environment there")  # fmt: skip


def _init(parser: Parser) -> None:
    add = parser.add_argument
    add("packages", nargs="+", metavar="PACKAGE", help="a name, or a range such as 'rich>=13'")
    add("--python", action="append", metavar="X.Y",
        help="default: the running one; repeat it to make Python an axis")  # fmt: skip


def _offers(parser: Parser) -> None:
    _flag(parser, "--rerun", "resolve again what is already resolved")


def _cache(parser: Parser) -> None:
    _flag(parser, "--clear", "empty it")


COMMANDS = {
    "matrix": ("Run every case in every declared environment, record, print the table", _matrix),
    "bisect": ("Name the release that broke or fixed a case or script", _bisect),
    "run": ("Run one case or script in one environment", _run),
    "table": ("Print what results/ holds", _table),
    "publish": ("Write the static site", _publish),
    "check": ("Log what the table knows about your own versions", _check),
    "init": ("Start a matrix for other packages", _init),
    "links": ("Read from the wheels which plugin loads into which host", lambda parser: None),
    "offers": ("Resolve exact pins for the matrix's target platform", _offers),
    "validate": ("Check the files in results/, as for a pull request", lambda parser: None),
    "doctor": ("Test that hangs, crashes and strays are caught here", lambda parser: None),
    "cache": ("Show or clear the cache", _cache),
}
