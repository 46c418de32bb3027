"""From the runs of a case to its record."""

from collections import Counter
from dataclasses import asdict
from datetime import timedelta

from firstbad.config.case import Case
from firstbad.envs.spec import EnvSpec
from firstbad.files import digest
from firstbad.model.runs import FAILURES, JUDGED, Run
from firstbad.results.cells import Record
from firstbad.testing.trial import Trial

FLAKY_RUNS = 5


def judge(trial: Trial, case: Case, runs: int | None = None) -> Record:
    """One failure among passes makes a failing cell; the commonest failure speaks for it."""
    first = trial
    trial = trial.for_case(case)
    outcomes = trial.outcomes(case, runs or (FLAKY_RUNS if case.settings.flaky else 1))
    failures = [outcome for outcome in outcomes if outcome.verdict in FAILURES]
    shown = commonest(failures) if failures else outcomes[0]
    spec, resolution = trial.spec, trial.resolution
    is_fresh = any(t.fresh_runs.get(case.name) for t in (first, trial)) or (
        shown.verdict not in JUDGED and (trial.did_fresh_work or spec.obstacle is not None)
    )
    as_of = spec.request.as_of
    forced = ["pins that the packages declare were overridden"] * resolution.forced
    return Record(
        **shown.model_dump(exclude={"message", "lines", "output"}),
        case=case.name,
        pins=spec.pins,
        platform=trial.context.machine.platform,
        evidence="static" if spec.obstacle else "measured",
        cached=not is_fresh,
        runs=sum(outcome.verdict in JUDGED for outcome in outcomes),
        failures=len(failures),
        installed_as=spec.installed_as,
        stand_in=spec.stand_in,
        short=case.short,
        revision=case.revision,
        conditions=conditions(spec, case),
        python=trial.python_version,
        machine=trial.context.machine,
        installed=resolution.pins,
        as_of=(as_of - timedelta(days=1)).date().isoformat() if as_of else None,
        notes=[*resolution.notes, *forced, *trial.notes],
    )


def commonest(failures: list[Run]) -> Run:
    counts = Counter(outcome.signature for outcome in failures)
    return max(failures, key=lambda outcome: counts[outcome.signature])


def conditions(spec: EnvSpec, case: Case) -> str:
    """Tells records made under today's matrix.toml from those made under another."""
    request = spec.request
    limits = (
        case.timeout,
        case.stall,
        case.memory,
        asdict(spec.settings),
        spec.load_check,
    )
    wanted = [
        text for text in request.requirements if not request.undated or "setuptools" not in text
    ]
    return digest(limits, wanted, request.without)[:12]
