"""`firstbad offers`: exact pins for the target platform, resolved from any machine."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from firstbad.config import combinations
from firstbad.config.matrix import Matrix
from firstbad.envs.catalog import Catalog
from firstbad.envs.interpreter import RUNNING
from firstbad.envs.planner import Planner
from firstbad.errors import UsageError
from firstbad.model.revisions import Pins, label
from firstbad.results.facts import Lock
from firstbad.results.findings import Findings
from firstbad.sources.releases import Target
from firstbad.testing.context import Context
from firstbad.testing.trial import Trial


def resolve_offers(matrix: Matrix, findings: Findings, context: Context) -> Iterator[Lock]:
    if matrix.target is None:
        raise UsageError('matrix.toml: target: expected a platform, such as "macos-arm64"')
    matrix = Catalog(context.index, matrix).concrete(matrix)
    target = Target(matrix.python or RUNNING, str(matrix.target), foreign=True)
    planner = Planner(matrix, context.index, target, findings.hosts)

    def resolve(pins: Pins) -> Lock:
        spec = planner.spec(pins)
        resolution = Trial(context, spec).resolution
        return Lock(
            pins=pins,
            platform=target.platform,
            python=target.python,
            install=resolution.pins,
            from_source=resolution.from_source,
            notes=resolution.notes,
            reason=spec.obstacle[1] if spec.obstacle else context.scrub(resolution.failure),
        )

    rows = _rows(matrix, findings)
    with ThreadPoolExecutor(context.capacity.jobs) as pool:
        try:
            for n, offer in enumerate(pool.map(resolve, rows), start=1):
                context.log(
                    f"[{n}/{len(rows)}] {label(offer.pins)}: {offer.reason[:80] or 'resolves'}"
                )
                yield offer
        except BaseException as error:
            raise context.stop(error) from None


def _rows(matrix: Matrix, findings: Findings) -> list[Pins]:
    """Every row of the table, and each again with the paired releases that only the target runs."""
    recorded = [cell.pins for cell in findings.cells if list(cell.pins) == list(matrix.axes)]
    rows = combinations.distinct([*combinations.declared(matrix), *recorded])
    rows = combinations.distinct([*rows, *map(matrix.with_target_packages, rows)])
    return [pins for pins in rows if not combinations.exclusion(matrix, pins)]
