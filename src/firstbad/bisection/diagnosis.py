"""What to tell the user when the ends do not behave as claimed."""

from firstbad.bisection.bounds import AtVersion, Bound, OnDay, Pinned
from firstbad.bisection.classifier import Classifier, sample
from firstbad.bisection.probes import Probe, Probes
from firstbad.search.boundary import Side


def why_no_search(
    probes: Probes, good: Probe, bad: Probe, classifier: Classifier | None, good_bound: Bound
) -> str:
    if probes.options.compare_output:
        probes.expect_output_of(good)
        probes.run(bad)
    good_passes = sample(probes, good, "good end") == "pass"
    if classifier:
        bad = classifier.origin
    both = f"{good.name} gives {good.summary}; {bad.name} gives {bad.summary}."
    if classifier and classifier.side(good, None) is Side.BAD:
        hints = {
            AtVersion: "Give only --bad to look further back.",
            OnDay: "Try an earlier date as --good.",
            Pinned: "Try older pins as --good.",
        }
        return f"Both ends fail: {both} {hints[type(good_bound)]}"
    if good_passes and bad.always_passes:
        hint = bad.runs[0].hint or _hint_for_a_pass(probes)
        if probes.pins(good) == probes.pins(bad):
            python = bad.spec.target.python
            hint = f"They are the same environment: the same pins, on Python {python}. {hint}"
        return f"Both ends pass: {both} {hint}"
    if good_passes and not classifier:
        return why_not_followed(probes, bad)
    if good.failures and bad.always_passes:
        return f"The good end does not pass, and the bad end does: {both} Are they swapped?"
    return f"The good end does not pass: {both}"


def why_not_followed(probes: Probes, bad: Probe) -> str:
    seen = f"{bad.name} gives {bad.summary}."
    if bad.always_passes:
        return f"The bad end does not fail: {seen} {_hint_for_a_pass(probes)}"
    if not bad.failures:
        return f"The bad end cannot be judged: {seen}"
    if probes.options.match_text:
        return f"The bad end's failure does not match --match-text: {seen}"
    return f"The bad end fails too seldom to follow: {seen}"


def _hint_for_a_pass(probes: Probes) -> str:
    rare = "" if probes.is_flaky else "If it fails only now and then, add --flaky. "
    return f"{rare}A bug is often fixed one release later, so give a version that fails as --bad."
