"""What a search found."""

from datetime import date

from pydantic import BaseModel, Field

from firstbad.bisection.culprit import Conviction, Sides
from firstbad.bisection.prober import Prober
from firstbad.config.case import Report
from firstbad.model.revisions import ABSENT, Pins, order
from firstbad.model.runs import verdict_word
from firstbad.results.facts import Change
from firstbad.testing.trial import Trial


class Finding(Change):
    """A change, with the evidence that convicts it."""

    released: dict[str, date] = Field(default_factory=dict)
    yanked: list[str] = Field(default_factory=list)
    avoid: list[str]  # requirements under which the case passed
    separable: bool = True
    passing: Pins
    failing: Pins
    passing_runs: int
    failing_runs: int
    confidence: float | None = None
    notes: list[str] = Field(default_factory=list)


class Bisection(BaseModel):
    case: str
    changes: list[Finding]
    environments: int
    runs: int
    cached_runs: int = 0
    remarks: list[str] = Field(default_factory=list)
    skipped: dict[str, str] = Field(default_factory=dict)
    failure_rate: float | None = None
    reports: list[Report] = Field(default_factory=list)
    source: str = Field(default="", exclude=True)


def describe(conviction: Conviction, prober: Prober) -> Finding:
    assert prober.failure
    boundary, planner = conviction.boundary, prober.space.planner
    package, passing, failing = boundary.package, boundary.passing, boundary.failing
    good, bad = prober.pins(passing), prober.pins(failing)
    sides = good.get(package, ABSENT), bad.get(package, ABSENT)
    is_regression = order(sides[0]) < order(sides[1])

    def in_order(pair: Sides) -> Sides:
        return pair if is_regression else (pair[1], pair[0])

    before, after = in_order(sides)
    versions = [version for version in (before, *boundary.untested, after) if version != ABSENT]
    releases = [release for v in versions if (release := planner.release(package, v))]
    example = next(filter(prober.failure.is_shown_by, failing.outcomes))
    held_back = [package] if conviction.separable else [package, *conviction.together]
    avoid = {name: good[name] for name in held_back if name in good}
    notes = [example.reason] if example.reason else []
    if conviction.via and not _can_hold(prober, avoid, conviction):
        avoid = {name: pair[0] for name, pair in conviction.via.items()}
    if not any(map(prober.failure.is_exactly, failing.outcomes)):
        notes.append(
            "it fails in not quite the same way as the bad end, so there may be a later change "
            "too; `--match exact` would find it"
        )
    if passing.trial.resolution.forced or failing.trial.resolution.forced:
        notes.append("the swap overrides pins that the packages declare; both sides still ran")
    if brought := sorted(bad.keys() - good.keys() - {package, *conviction.together}):
        notes.append(f"brought along as dependencies, and not blamed: {', '.join(brought)}")
    for trial in (passing.trial, failing.trial):
        notes += [*trial.resolution.notes, *trial.notes]
    return Finding(
        case=failing.case.name,
        kind="regression" if is_regression else "fix",
        package=package,
        before=before,
        after=after,
        untested=boundary.untested,
        together={name: in_order(pair) for name, pair in conviction.together.items()},
        via={
            name: (min(pair, key=order), max(pair, key=order))
            for name, pair in conviction.via.items()
        },
        verdicts=in_order(("pass", verdict_word(example.verdict))),
        signature=example.signature,
        platform=prober.context.machine.platform,
        machine=prober.context.machine.id,
        python=failing.trial.python_version,
        installed_as=failing.trial.spec.installed_as,
        stand_in=failing.trial.spec.stand_in,
        intermittent=prober.flaky and prober.rate_tally.passes > 0,
        released={r.version: r.day for r in releases if r.day and r.version in sides},
        yanked=[release.version for release in releases if release.yanked],
        avoid=[f"{planner.installed_name(name, v)}=={v}" for name, v in avoid.items()],
        separable=conviction.separable,
        passing=passing.trial.resolution.pins,
        failing=failing.trial.resolution.pins,
        passing_runs=sum(outcome.verdict == "pass" for outcome in passing.outcomes),
        failing_runs=sum(map(prober.failure.is_shown_by, failing.outcomes)),
        confidence=boundary.confidence or (prober.question.confidence if prober.flaky else None),
        notes=list(dict.fromkeys(notes)),
    )


def _can_hold(prober: Prober, pins: Pins, conviction: Conviction) -> bool:
    """Whether an installer would accept these pins beside the failing release that brought them."""
    space = prober.space
    wanted = space.following({name: pair[1] for name, pair in conviction.via.items()}) | pins
    spec = space.planner.spec(wanted, space.requirements, "today")
    return not (spec.obstacle or Trial(prober.context, spec).resolution.failure)
