"""What to tell the user when --good and --bad do not behave as claimed: the facts, then a hint."""

import os

from firstbad.bisection.bounds import AtMoment, AtVersion, Bound, OnDay, Pinned
from firstbad.bisection.classifier import Classifier, sample
from firstbad.bisection.pinned import open_pinned
from firstbad.bisection.probes import Probe, Probes
from firstbad.model.metrics import METRICS
from firstbad.model.revisions import packages
from firstbad.search.boundary import Side

FAR_MORE = 1.8  # times
NOTICEABLE = {"time": 0.2, "memory": 30}  # seconds, and MB
LOOK_FURTHER_BACK: dict[type, str] = {
    AtVersion: "Give only --bad to look further back.",
    OnDay: "Try an earlier date as --good.",
    AtMoment: "Try an earlier time as --good.",
    Pinned: "Try older pins as --good.",
}
HEEDED_BY_PYTHON = ("PYTHONWARNINGS", "PYTHONOPTIMIZE", "PYTHONDEVMODE", "PYTHONHASHSEED")
GIT_BISECT = "To find a change in the project's own code, use `git bisect`."


def why_unchanged(probes: Probes, factor: str | None, good: Bound, bad: Bound) -> list[str]:
    """Nothing, unless the ends are two revisions with no difference that a search could try."""
    if not (isinstance(good, Pinned) and isinstance(bad, Pinned)):
        return []
    if not (good.is_from_git and bad.is_from_git):
        return []
    old, new = (open_pinned(probes, factor, end) for end in (good, bad))
    is_installed_alike = probes.pins(old) == probes.pins(new) and packages(probes.pins(new))
    if good.pins != bad.pins and not is_installed_alike:
        return []
    both = f"{good.name} and {bad.name} lock the same versions"
    if moved := sorted({name for name, _ in good.elsewhere.items() ^ bad.elsewhere.items()}):
        return [
            f"{both} from the index. They differ in {', '.join(moved)}, which firstbad cannot "
            "vary, since it installs only releases."
        ]
    if added := [*good.borrowed, *bad.borrowed]:
        return [f"{both}, but for {some_of(added)}, which only one of them has.", GIT_BISECT]
    remarks = [f"The dependencies did not change: {both}.", GIT_BISECT]
    if unused := sorted({name for name, _ in good.spare.items() ^ bad.spare.items()}):
        remarks.append(
            f"The locks differ only in what is not installed ({some_of(unused)}). To add a group "
            'or an extra, use --group NAME or --with ".[NAME]".'
        )
    if unpinned := sorted(packages(probes.pins(new)).keys() - bad.pins.keys()):
        remarks.append(
            f"Some packages are not locked ({some_of(unpinned)}). To search those, give two dates."
        )
    return remarks


def some_of(names: list[str]) -> str:
    return ", ".join(names[:4]) + (", and others" if names[4:] else "")


def why_no_search(
    probes: Probes, good: Probe, bad: Probe, classifier: Classifier | None, good_bound: Bound
) -> list[str]:
    if probes.options.compare_output:
        probes.expect_output_of(good)
        probes.run(bad)
    good_passes = sample(probes, good, "start") == "pass"
    if classifier:
        bad = classifier.origin
    # Two files with the same pins share one probe, and so one name.
    good_name = probes.file_names.get("--good", good.name)
    bad_name = probes.file_names.get("--bad", bad.name)
    both = f"{good_name} and {bad_name} both"
    is_from_git = isinstance(good_bound, Pinned) and good_bound.is_from_git
    if classifier and classifier.side(good, None) is Side.BAD:
        facts = f"There is no change to find: {both} fail in the same way, with {bad.summary}."
        if too_new := _too_new(probes, good):
            return [facts, too_new]
        if is_from_git:
            return [facts, f"Try an earlier revision as --good. {GIT_BISECT}"]
        return [facts, LOOK_FURTHER_BACK.get(type(good_bound), "Try something older as --good.")]
    if good_passes and bad.always_passes:
        simulator = bad.spec.setup.simulator
        facts = f"There is no change to find: {both} pass."
        if simulator:
            facts = f"On {simulator}, {both} ran without a failure."
        elif probes.pins(good) == probes.pins(bad):
            facts += f" They are the same environment, on Python {bad.spec.target.python}."
        if costs_more := _costs_more(probes, good, bad):
            return [facts, costs_more]
        if is_from_git and not simulator:
            return [facts, "Both ran the working tree's code: only the lock comes from a revision."]
        return [facts, bad.runs[0].hint or _hint_for_a_pass(probes)]
    if good_passes and not classifier:
        return why_not_followed(probes, bad)
    facts = f"The search needs {good_name} to pass, but it gives {good.summary}."
    if good.failures and bad.always_passes:
        return [facts, f"Are --good and --bad swapped? The script does not fail with {bad_name}."]
    facts = f"{facts} With {bad_name}, the result is {bad.summary}."
    return list(filter(None, [facts, _too_new(probes, good)]))


def _too_new(probes: Probes, good: Probe) -> str:
    """On a Python from after its date, an end can hold the very release that broke it."""
    resolution = probes.resolution(good)
    moved = [f"{name} {resolution.pins[name]}" for name in resolution.moved]
    if not moved:
        return ""
    return (
        f"But {good.name} is not as it was then. It has {some_of(moved)}, as nothing older has a "
        f"wheel for Python {good.spec.target.python}. Give the Python of that time with --python."
    )


def why_not_followed(probes: Probes, bad: Probe) -> list[str]:
    name = probes.file_names.get("--bad", bad.name)
    if bad.always_passes:
        facts = f"There is no failure to search for: {name} gives {bad.summary}."
        return [facts, _hint_for_a_pass(probes)]
    if not bad.failures:
        return [f"The script could not be run with {name}: {bad.summary}."]
    if probes.options.match_text:
        return [f"The failure with {name} does not match --match-text: {bad.summary}."]
    return [f"The failure with {name} is too rare to search for: {bad.summary}."]


def _costs_more(probes: Probes, good: Probe, bad: Probe) -> str:
    """Many a bug report is of a slowdown or a leak, in a script that passes."""
    probes.run(good, 2)  # The first run may have been spent on compiling.
    for metric in METRICS.values():
        low, high = (min(map(metric.of, end.runs)) for end in (good, bad))
        if high > FAR_MORE * low and high - low > NOTICEABLE[metric.name]:
            return (
                f"But it takes {metric.show(high)} with {bad.name}, against {metric.show(low)}. To "
                f"find the release that made it {metric.worse}, run the same command with "
                f"`--metric {metric.name}`."
            )
    return ""


def _hint_for_a_pass(probes: Probes) -> str:
    given = probes.space.case.invocation.variables
    if dropped := [n for n in HEEDED_BY_PYTHON if n in os.environ and n not in given]:
        return (
            f"Runs do not inherit your {some_of(dropped)}. Set what matters with --env NAME=VALUE."
        )
    rare = "" if probes.is_flaky else "If it fails only now and then, add --flaky. "
    return f"{rare}A bug is often fixed one release later, so give a version that fails as --bad."
