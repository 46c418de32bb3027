"""Turn the boundaries that a search found into its answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from firstbad.bisection.answer import OWN_CODE, Bisection, Change
from firstbad.bisection.attempt import Advice, Attempt, Boundary, Sides
from firstbad.bisection.probes import Probe, Probes
from firstbad.bisection.reproduce import command_for
from firstbad.bisection.safe_range import safe_range
from firstbad.bisection.timeline import known_versions
from firstbad.model.metrics import METRICS
from firstbad.model.revisions import ABSENT, PYTHON, Pins, order, packages
from firstbad.model.runs import Run, verdict_word
from firstbad.model.signatures import without_versions
from firstbad.search.boundary import Side
from firstbad.testing.output import Mismatch
from firstbad.testing.results import Result

# Adds to a change once the search is over, and returns any remarks.
FollowUp = Callable[[Change, Boundary], list[str]]


def build_answer(
    attempt: Attempt, found: list[Boundary], pythons: list[str], follow_up: FollowUp
) -> Bisection:
    probes, case = attempt.probes, attempt.probes.space.case
    tried = [probe for probe in probes.everything_opened if probe.result and not probe.spec.skip]
    # Several probes can resolve to one environment. The one that was run last knows all its runs.
    results = {
        (_identity(probe), _result(probe).case.invocation.only_tests): _result(probe)
        for probe in sorted(tried, key=lambda probe: len(_result(probe).runs))
    }
    searched = {_identity(probe) for probe in tried if not probe.is_check}
    checked = {_identity(p) for p in tried if p.is_check and _result(p).runs[0].is_judged}
    checked -= searched
    new_runs = sum(result.new_runs for result in results.values())
    all_runs = sum(run.is_judged for result in results.values() for run in result.runs)
    blamed = {name for each in found for name in (each.factor, *each.together)}
    changes = {
        (c.package, c.before, c.after): c for c in (_describe(each, blamed) for each in found)
    }
    for each in found:
        change = changes[each.factor, *_in_order(each, each.sides)]
        change.bound = _bound(attempt, each, change, list(changes.values()))
        change.tests = list(dict.fromkeys([*change.tests, *(each.tests or _broken_tests(each))]))

    remarks, rate = list(attempt.remarks), None
    if case.checkouts and found:
        remarks.append(OWN_CODE)
    for classifier in attempt.followed[-1:]:
        for probe in filter(classifier.is_stray, tried):
            remarks.append(
                f"{probe.name} was taken to pass, as it failed only once: {probe.summary}."
            )
        if hint := classifier.oracle.example.hint:
            remarks.append(hint)
        passes, failures = classifier.origin_tally
        if probes.is_flaky and failures:
            rate = round(failures / (passes + failures), 2)
        if pythons:
            remarks.append(
                f"It fails on only some Pythons: {classifier.origin.name} fails on Python "
                f"{classifier.origin.spec.target.python}, and the same packages pass on Python "
                f"{' and '.join(pythons)}."
            )
    for each in found:
        remarks += follow_up(changes[each.factor, *_in_order(each, each.sides)], each)
    return Bisection(
        case=case.name,
        changes=list(changes.values()),
        environments=len(searched),
        checks=len(checked),
        runs=new_runs,
        cached_runs=max(0, all_runs - new_runs),
        remarks=list(dict.fromkeys(remarks)),
        skipped={" ".join(release): skip.reason for release, skip in attempt.skipped.items()},
        skips=attempt.skipped,
        failure_rate=rate,
        passes_on_python=pythons,
        reports=case.settings.reports,
        source=case.source,
        file="" if case.invocation.command else case.path,
    )


def _broken_tests(found: Boundary) -> list[str]:
    passed = found.passing.runs[0].passed_tests
    return [test for test in found.failing.runs[0].failed_tests if test in passed]


def _is_regression(found: Boundary) -> bool:
    is_removal = found.sides.bad is None
    return is_removal or order(found.sides.good) < order(found.sides.bad)


def _in_order(found: Boundary, sides: Sides) -> tuple[str, str]:
    good, bad = sides.good or ABSENT, sides.bad or ABSENT
    return (good, bad) if _is_regression(found) else (bad, good)


def _bound(
    attempt: Attempt, found: Boundary, change: Change, changes: Sequence[Change]
) -> str | None:
    """None where the cause is that a package came or went, since no version is then to blame."""
    good, bad, name = *found.sides, found.factor
    if good is None or bad is None:
        return None
    related = [c for c in changes if c.package == name and ABSENT not in (c.before, c.after)]
    also_failing = [
        version
        for (factor, version), skip in attempt.skipped.items()
        if factor == name and skip.failed_otherwise and version != good
    ]
    releases = known_versions(attempt.probes, name, (good, bad))
    specifier = safe_range(change, related, releases, also_failing)
    setup, rules = found.passing.spec.setup, attempt.probes.space.planner.rules
    if setup.simulation and name in rules.axes:  # It is advice for the real platform.
        return rules.published_as(name, good) + specifier if specifier else None
    return setup.installed_as.get(name, name) + specifier if specifier else None


def _describe(found: Boundary, blamed: set[str]) -> Change:
    classifier, probes = found.classifier, found.classifier.probes
    passing, failing = _result(found.passing), _result(found.failing)
    is_regression = _is_regression(found)

    def ascending(spans: Mapping[str, Sides]) -> dict[str, tuple[str, str]]:
        ordered = {name: sorted(sides, key=order) for name, sides in spans.items()}
        return {name: (old or ABSENT, new or ABSENT) for name, (old, new) in ordered.items()}

    before, after = _in_order(found, found.sides)
    versions = [version for version in (*found.sides, *found.untested) if version]
    planner = probes.space.planner
    releases = [r for v in sorted(versions, key=order) if (r := planner.release(found.factor, v))]
    example = next(run for run in found.failing.runs if classifier.oracle.judge(run) is Side.BAD)
    if isinstance(example, Mismatch):
        example = example.without_lines_of(found.passing.runs[0])
    verdict = verdict_word(example.verdict)
    figures, signature = found.figures, example.signature
    if figures:
        verdict, signature = "pass", f"{figures.ratio:.1f} times {METRICS[figures.name].worse}"
    is_flaky = probes.is_flaky
    avoid, uninstall, python = _spell_out(probes, found.advice)
    return Change(
        case=failing.case.name,
        kind="regression" if is_regression else "fix",
        package=found.factor,
        before=before,
        after=after,
        untested=found.untested,
        together={name: _in_order(found, sides) for name, sides in found.together.items()},
        via=ascending(found.via),
        verdicts=("pass", verdict) if is_regression else (verdict, "pass"),
        signature=signature,
        metric=figures.reversed() if figures and not is_regression else figures,
        platform=failing.machine.platform,
        machine=failing.machine.id,
        python=failing.python,
        installed_as=failing.spec.setup.installed_as,
        stand_in=failing.spec.setup.stand_in,
        evidence="simulated" if failing.spec.setup.simulation else "measured",
        simulator=failing.spec.setup.simulator,
        intermittent=is_flaky and classifier.origin_tally.passes > 0,
        released={r.version: r.day for r in releases if r.day and r.version in found.sides},
        yanked=[release.version for release in releases if release.yanked],
        avoid=avoid,
        uninstall=uninstall,
        use_python=python,
        separable=found.separable,
        passing=passing.resolution.pins | passing.spec.setup.simulated_pins,
        failing=failing.resolution.pins | failing.spec.setup.simulated_pins,
        passing_runs=classifier.count(found.passing, Side.GOOD),
        failing_runs=classifier.count(found.failing, Side.BAD),
        commands={"passes": command_for(passing, "passes"), "fails": command_for(failing, "fails")},
        confidence=found.confidence or (probes.options.confidence if is_flaky else None),
        notes=list(dict.fromkeys(filter(None, [example.reason, *_notes(found, blamed)]))),
    )


def _notes(found: Boundary, blamed: set[str]) -> Iterator[str]:
    yield from found.notes
    probes, example = found.classifier.probes, found.classifier.oracle.example
    origin = found.classifier.origin
    gists = [_gist(run, probes.pins(found.failing)) for run in found.failing.runs]
    if not (_gist(example, probes.pins(origin)) in gists or found.notes):
        yield (
            f"{origin.name} fails with another message or at another line, so a second release may "
            "have changed it again; `--match exact` would find that one"
        )
    for axis, version in found.failing.spec.setup.simulated_pins.items():
        if found.passing.spec.setup.simulated_pins == {axis: version}:
            yield f"no release of {axis} is the cause: both sides ran with {version}"
    resolutions = [_result(probe).resolution for probe in (found.passing, found.failing)]
    if any(resolution.forced for resolution in resolutions):
        yield "to change one package at a time, the test overrides what the others require"
    good, bad = (probes.pins(probe).keys() - blamed for probe in (found.passing, found.failing))
    if bad - good:
        yield f"newly installed as dependencies, and not blamed: {', '.join(sorted(bad - good))}"
    if good - bad:
        yield f"no longer required, and so missing where it fails: {', '.join(sorted(good - bad))}"
    if found.advice is None:
        yield "no small change mends the failing environment; go back to the passing one"
    else:
        yield from _refused_by_pip(probes, found.advice)
    for resolution in resolutions:
        yield from resolution.notes


def _gist(run: Run, pins: Pins) -> object:
    """What tells two failures apart. Releases often reword the details of the same error."""
    signature = run.signature
    if run.verdict == "wrong":  # Here the numbers are the failure, unless they are versions.
        for version in sorted(pins.values(), key=len, reverse=True):
            signature = signature.replace(version, "#")
    else:
        signature = without_versions(signature)
    return signature, [] if run.verdict == "hang" else run.lines


def _refused_by_pip(probes: Probes, advice: Advice) -> Iterator[str]:
    """uv ignores a release's upper limit on Python, and pip does not."""
    python = _result(advice.probe).python
    for name, version in packages(advice.changes).items():
        release = probes.space.planner.release(name, version)
        if release and not release.pythons.contains(python):
            yield (
                f"{name} {version} says that it needs Python {release.pythons}. It passed here "
                "all the same, but pip installs it only with --ignore-requires-python"
            )


def _spell_out(probes: Probes, advice: Advice | None) -> tuple[list[str], list[str], str | None]:
    """The requirements to install, the packages to uninstall, and the Python to use."""
    if advice is None:
        return [], [], None
    setup, rules = advice.probe.spec.setup, probes.space.planner.rules

    def requirement(name: str, version: str) -> str:
        if setup.simulation and name in rules.axes:  # It is advice for the real platform.
            return f"{rules.published_as(name, version)}=={version}"
        return probes.resolution(advice.probe).requirement(setup.installed_as.get(name, name))

    changes = {name: version for name, version in advice.changes.items() if name != PYTHON}
    return (
        [requirement(name, version) for name, version in changes.items() if version],
        [name for name, version in changes.items() if version is None],
        advice.changes.get(PYTHON),
    )


def _result(probe: Probe) -> Result:
    assert probe.result
    return probe.result


def _identity(probe: Probe) -> str:
    result = _result(probe)
    simulated = probe.spec.setup.simulated_pins
    return f"{result.python} {result.resolution.pins or probe.name} {simulated}"
