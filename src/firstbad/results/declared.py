"""The cells of the combinations that matrix.toml lists, without a search's probes."""

from collections.abc import Sequence

from firstbad.config import combinations
from firstbad.config.combinations import NEWER_THAN_ANY
from firstbad.config.matrix import Matrix
from firstbad.model.revisions import order, pins_order
from firstbad.results.cells import Cell


def declared_cells(cells: Sequence[Cell], matrix: Matrix) -> list[Cell]:
    """No index is asked, so `latest` is the newest that was tested beside the row's other pins."""
    matrix = matrix.with_versions(lambda _, version, __: version, lambda _: NEWER_THAN_ANY)
    ours = [cell for cell in cells if list(cell.factors) == list(matrix.factors)]
    ours = [cell for cell in ours if not combinations.exclusion(matrix, cell.factors)]
    ours.sort(key=lambda cell: (not cell.outdated, pins_order(cell.factors)))
    chosen: set[int] = set()
    for row in combinations.declared(matrix):
        fixed = [(name, order(v)) for name, v in row.items() if v != NEWER_THAN_ANY]
        fitting = (c for c in ours if all(order(c.factors[name]) == v for name, v in fixed))
        newest = {(cell.table, cell.case): cell for cell in fitting}
        chosen.update(map(id, newest.values()))
    return [cell for cell in cells if id(cell) in chosen]
