"""Choose the kind of search from what the user knows, and see it through."""

from dataclasses import replace
from datetime import date
from typing import get_args

from firstbad.bisection import declared, given
from firstbad.bisection.answer import Bisection, describe
from firstbad.bisection.culprit import Conviction
from firstbad.bisection.ground import Ground
from firstbad.bisection.prober import Prober, StartOver
from firstbad.bisection.question import End, Match, Question, Setup, option, parse_end, today
from firstbad.bisection.space import Space, python_for
from firstbad.config import values
from firstbad.config.project import Project
from firstbad.envs.request import exact_pins, name_of
from firstbad.errors import UsageError, did_you_mean
from firstbad.model.revisions import LATEST
from firstbad.model.runs import JUDGED
from firstbad.results.cells import Record
from firstbad.results.facts import Cause, Change
from firstbad.results.findings import load_findings
from firstbad.results.store import Store
from firstbad.testing.context import Context
from firstbad.testing.judge import judge
from firstbad.testing.trial import Trial

MOST_STARTS = 20


def run_once(project: Project, context: Context, setup: Setup) -> Record:
    space = Space(project, context, setup)
    spec = space.at(space.following({}))
    with Trial(context, spec) as trial:
        record = judge(trial, space.case_for(spec))
    if not space.matrix:  # With no axes, the cell is known by the packages that were asked for.
        known = exact_pins(space.requirements) | record.installed
        record.pins = {n: known[n] for n in map(name_of, space.requirements) if n in known}
    return record


def hunt(project: Project, context: Context, setup: Setup, question: Question) -> Bisection:
    question = _checked(question)
    python = python_for(setup, project)
    good = parse_end(question.good, "--good", python, context.log)
    bad = parse_end(question.bad, "--bad", python, context.log)
    named = [name for end in (good, bad) if isinstance(end, dict) for name in end]
    space = Space(project, context, setup, [*named, *filter(None, [question.package])])
    package = _package(space, question, good, bad)
    store = Store(project.results)
    prober = Prober(context, space, question, store)
    try:
        for _ in range(MOST_STARTS):
            ground = Ground(prober)
            try:
                convictions = _search(project, ground, package, good, bad)
                break
            except StartOver:
                prober.failure = None
        else:
            convictions = []
            ground.remarks.append("The runs keep contradicting each other, so no release is named.")
    finally:
        prober.close()
    for probe in prober.strays():
        ground.remarks.append(f"{probe.name} was taken to pass, though it gave {probe.summary}.")
    answer = _answer(ground, convictions)
    if space.records_results and not question.compare_output:
        for axis in space.axes:
            store.save(space.catalog.history(axis))
        for finding in (finding for finding in answer.changes if finding.via):
            change = Change(**finding.model_dump(include=set(Change.model_fields)))
            store.save(Cause(change=change, revision=space.case.revision))
    return answer


def _checked(question: Question) -> Question:
    if not 0.5 <= question.confidence < 1:
        raise UsageError("--confidence: expected a probability from 0.5 to below 1, such as 0.999")
    if not question.tolerance >= 0:
        raise UsageError("--tolerance: expected a number of 0 or more, such as 1e-6")
    if question.match not in get_args(Match):
        raise UsageError(f"--match: {did_you_mean(question.match, get_args(Match))}")
    if question.compare_output and question.good is None:
        raise UsageError("--compare-output needs --good: that end's output is the reference")
    with option("--match-text"):
        values.pattern(question.match_text or "")
    with option("--package"):
        return replace(question, package=question.package and values.package_name(question.package))


def _package(space: Space, question: Question, good: End | None, bad: End | None) -> str | None:
    """The package to search along, where the ends need one."""
    if question.package:
        package = next(iter(space.by_axis({question.package: ""})))
        if not space.catalog.releases(package, pre=True):
            hint = f"; {did_you_mean(package, space.axes)}" if space.axes else ""
            raise UsageError(f"--package: the index has no package named {package!r}{hint}")
        return package
    if isinstance(good, date | dict) and not isinstance(bad, str):
        return None
    candidates = space.axes[:1] or list(set(map(name_of, space.requirements)))
    if len(candidates) != 1:
        raise UsageError(
            "say which package to search with --package NAME, or give both --good and --bad as "
            "dates or pins"
        )
    return candidates[0]


def _search(
    project: Project, ground: Ground, package: str | None, good: End | None, bad: End | None
) -> list[Conviction]:
    space, context = ground.space, ground.prober.context
    if good is None and bad is None and package in space.axes:
        cells = load_findings(project, context.log, compare=False).cells
        here = space.case.name, context.machine.platform
        recorded = [cell for cell in cells if (cell.case, cell.platform) == here]
        any_axis = ground.prober.question.package is None
        return declared.within_matrix(ground, str(package), recorded, any_axis=any_axis)

    def spelled(end: End, where: str) -> End:
        if not isinstance(end, str):
            return end
        assert package
        if end == LATEST:  # the newest that this Python can install
            releases = space.catalog.releases(package)
            usable = [r for r in releases if not (r.yanked or r.ruled_out(space.planner.target))]
            end = usable[-1].version if usable else end
        return space.catalog.spell(package, end, where)

    bad = spelled(bad or (today() if isinstance(good, date | dict) else LATEST), "--bad")
    if good is not None:
        return given.between_ends(ground, package, spelled(good, "--good"), bad)
    assert package
    return given.outward(ground, package, bad)


def _answer(ground: Ground, convictions: list[Conviction]) -> Bisection:
    prober, case = ground.prober, ground.space.case
    tried = [probe for probe in prober.probes.values() if probe.outcomes]
    runs = {
        str(probe.trial.resolution.pins or probe.name): sum(
            o.verdict in JUDGED for o in probe.outcomes
        )
        for probe in sorted(tried, key=lambda probe: len(probe.outcomes))
        if not probe.trial.spec.obstacle
    }
    fresh = sum(sum(t.fresh_runs.values()) for probe in tried for t in {probe.first, probe.trial})
    findings = [describe(conviction, prober) for conviction in convictions]
    tally = prober.rate_tally if prober.flaky and prober.failure else None
    return Bisection(
        case=case.name,
        changes=list({(f.package, f.before, f.after): f for f in findings}.values()),
        environments=len(runs),
        runs=fresh,
        cached_runs=max(0, sum(runs.values()) - fresh),
        remarks=ground.remarks,
        skipped=ground.skipped,
        failure_rate=round(tally.failures / sum(tally), 2) if tally else None,
        reports=case.settings.reports,
        source=case.source,
    )
