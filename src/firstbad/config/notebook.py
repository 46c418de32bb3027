"""The code of a Jupyter notebook. Its saved outputs are left behind."""

import json
from dataclasses import dataclass
from pathlib import Path

from firstbad.errors import UsageError
from firstbad.files import read_text


@dataclass(frozen=True)
class NotebookCell:
    source: str
    tags: tuple[str, ...] = ()  # such as raises-exception and skip-execution


def read_cells(path: Path) -> tuple[NotebookCell, ...]:
    try:
        document = json.loads(read_text(path))
        language = document.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = tuple(
            NotebookCell("".join(cell["source"]), tuple(cell.get("metadata", {}).get("tags", ())))
            for cell in document["cells"]
            if cell["cell_type"] == "code"
        )
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}: not a notebook, as line {error.lineno} is not JSON") from None
    except (KeyError, TypeError, AttributeError):
        raise UsageError(f"{path}: expected a notebook in format 4; save it in Jupyter") from None
    if "python" not in str(language).lower():
        raise UsageError(f"{path}: it is a notebook in {language}, and only Python can be run")
    if not any(cell.source.strip() for cell in cells):
        raise UsageError(f"{path}: it has no code to run")
    return cells


def as_script(cells: tuple[NotebookCell, ...]) -> str:
    """In the form that editors use for a script with cells."""
    return "\n".join(f"# %%\n{cell.source.rstrip()}\n" for cell in cells)
