"""The answer of `shrink`, for a terminal."""

from pathlib import Path

from firstbad.model.runs import verdict_word
from firstbad.report import escape, words
from firstbad.report.answers import SCREEN
from firstbad.shrinking.answer import Shrunk
from firstbad.text import counted


def shrunk_text(answer: Shrunk) -> str:
    remarks = list(answer.remarks)
    if answer.output is None or answer.lines_after is None:
        return "\n\n".join(map(words.wrapped, remarks))
    summary = (
        f"Shrank {answer.case} from {counted(answer.lines_before, 'line')} to "
        f"{answer.lines_after:,}, and wrote {answer.output}."
    )
    facts = [
        f"{verdict_word(answer.verdict or '')}: {answer.signature}",
        f"passes {answer.passes_when}",
        f"needs beside it: {', '.join(answer.needs)}" if answer.needs else "",
    ]
    lines = [words.wrapped(summary), *(words.wrapped(f, "  ", "    ") for f in facts if f)]
    folder = Path(answer.output).parent
    where = "" if folder.resolve() == Path.cwd() else f", in the folder {folder}"
    lines.append("  " + escape.one_line(f"to see it fail{where}: {answer.command}"))
    if not answer.finished:
        remarks.append("The time ran out, so it may shrink further with a larger --budget.")
    code = escape.printable(answer.code.rstrip()) if answer.lines_after <= SCREEN else ""
    return "\n\n".join(filter(None, [code, "\n".join(lines), *map(words.wrapped, remarks)]))
