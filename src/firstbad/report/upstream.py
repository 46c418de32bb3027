"""The links and the commit in an answer of `bisect`."""

from firstbad.bisection.answer import Change, Commit

MOST_COMMITS = 6


def page_links(change: Change) -> dict[str, str]:
    links = change.links
    compare = "code changes, if the tags have no v" if links.tags_are_guessed else "code changes"
    pages = {
        "release page": links.release,
        "changelog": links.changelog,
        compare: links.compare,
        "repository": None if links.compare else links.repository,
        "commit page": change.commit and change.commit.url,
    }
    return {name: url for name, url in pages.items() if url}


def commit_sentence(change: Change, commit: Commit) -> str:
    named = f'{commit.sha[:8]}, "{commit.subject}"'
    if commit.untested:
        named = f"one of {len(commit.untested) + 1}, of which the last is {named}"
    if commit.only_in:
        verb = "fixed" if change.kind == "regression" else "broke"
        return (
            f"The commit that {verb} it for {commit.only_in} is {named}. The tag {commit.tags[1]} "
            "is on another branch, which lacks it."
        )
    return f"The commit{' that fixed it' if change.kind == 'fix' else ''} is {named}."


def commit_evidence(commit: Commit) -> list[str]:
    before, after = commit.outcomes
    is_merge_alone = commit.is_merge and not commit.untested
    facts = {
        "commit": f"{commit.sha} by {commit.author}, {commit.day}",
        f"before, at {commit.previous[:8]}": before,
        f"after, at {commit.sha[:8]}": after,
        "could not be tested": _untested_commits(commit),
        "note": "the merge itself is the cause, and no commit in its branch"
        if is_merge_alone
        else "",
    }
    return [f"{name}: {fact}" for name, fact in facts.items() if fact]


def _untested_commits(commit: Commit) -> str:
    if len(commit.untested) > MOST_COMMITS:
        return f"{len(commit.untested)} of those in {commit.previous[:8]}..{commit.sha[:8]}"
    return ", ".join(sha[:8] for sha in commit.untested)
