"""Follow a change to where its package is made: its pages and, on request, its commits."""

import contextlib
from functools import cache

from firstbad.bisection.answer import Change, Commit, Links
from firstbad.bisection.attempt import Boundary
from firstbad.bisection.commits import CommitSearch, NoCommit
from firstbad.envs.commit_builds import build_commit
from firstbad.envs.messages import Refusal
from firstbad.envs.request import Wheel
from firstbad.errors import HarnessError
from firstbad.matrix.progress import activity
from firstbad.model.revisions import ABSENT, PYTHON
from firstbad.sources.clone import Clone, GitFailure
from firstbad.sources.project_urls import ProjectUrls, commit_page, comparison_page
from firstbad.testing.context import Context
from firstbad.testing.tester import UvTester
from firstbad.text import shorten, without_credentials


class Upstream:
    def __init__(self, context: Context, tester: UvTester) -> None:
        self._context, self._tester = context, tester
        self._clone = cache(self._new_clone)
        self._build = cache(self._new_build)

    def follow(self, change: Change, found: Boundary) -> list[str]:
        """Fills in the change's links and commit, and returns any remarks."""
        options = found.classifier.probes.options
        urls = self._urls(change, found)
        if not change.commit:
            change.links = _links(change, found, urls)
        if not options.commits:
            return []
        try:
            commit = self._find_commit(change, found, options.repo or urls.repository)
        except (NoCommit, HarnessError) as problem:
            what = f"{change.package} {change.before} -> {change.after}"
            return [f"No commit is named for {what}, since {str(problem).rstrip('.')}."]
        if change.commit and change.commit.sha != commit.sha:  # One release broke several tests.
            tests = ", ".join(found.tests) or "another test"
            also = " or one before it" if commit.untested else ""
            return [f"For {tests}, the commit is {commit.sha[:8]} ({commit.subject}){also}."]
        change.commit = commit
        for repository in filter(None, (urls.repository, options.repo)):
            commit.url = commit_page(repository, commit.sha) or commit.url
            if page := comparison_page(repository, *commit.tags):
                change.links.compare, change.links.tags_are_guessed = page, False
        return []

    def _urls(self, change: Change, found: Boundary) -> ProjectUrls:
        """Of the newer release, whose links are likelier to work."""
        newer = found.failing if change.kind == "regression" else found.passing
        with contextlib.suppress(Refusal, HarnessError):  # The answer is whole without them.
            return ProjectUrls.read(self._tester.metadata(newer.spec, _installed_name(change)))
        return ProjectUrls()

    def _find_commit(self, change: Change, found: Boundary, address: str | None) -> Commit:
        package = _installed_name(change)
        if change.package == PYTHON:
            raise NoCommit("firstbad does not build Python itself")
        if ABSENT in (change.before, change.after):
            raise NoCommit("the cause is whether it is installed, and not one of its releases")
        if package not in found.classifier.probes.resolution(found.failing).pins:
            raise NoCommit("it is only simulated here")
        if not change.separable:
            raise NoCommit(f"it cannot change while {', '.join(change.together)} is held still")
        if not address:
            raise NoCommit("its metadata names no repository; give one with --repo")
        clone, python = self._clone(address), found.failing.spec.target.python

        def build(commit: str) -> Wheel:
            return self._build(clone, commit, package, python)

        return CommitSearch(change, found, clone, build).find()

    def _new_clone(self, address: str) -> Clone:
        shown = shorten(without_credentials(address), 200)
        self._context.log(f"cloning {shown}")
        activity.debug("cloning the repository")
        try:
            return Clone(address, self._context.cache.new_folder())
        except GitFailure as failure:
            raise NoCommit(
                f"{shown} could not be cloned ({failure}); --repo takes another address or a folder"
            ) from None

    def _new_build(self, clone: Clone, commit: str, package: str, python: str) -> Wheel:
        context = self._context
        interpreter = context.pythons.require(python)
        try:
            return build_commit(clone, commit, package, interpreter, context.uv, context.cache)
        except Refusal as refusal:
            raise Refusal(refusal.kind, context.scrubber(refusal.text)) from None


def _links(change: Change, found: Boundary, urls: ProjectUrls) -> Links:
    if change.package == PYTHON or change.after == ABSENT:
        return Links()
    release = found.classifier.probes.space.catalog.find(change.package, change.after)
    links = Links(
        release=release.page if release else None,
        changelog=urls.changelog,
        repository=urls.repository,
    )
    if urls.repository and change.before != ABSENT:
        tags = (f"{urls.tag_prefix or ''}{version}" for version in (change.before, change.after))
        links.compare = comparison_page(urls.repository, *tags)
        links.tags_are_guessed = links.compare is not None and urls.tag_prefix is None
    return links


def _installed_name(change: Change) -> str:
    return change.installed_as.get(change.package, change.package)
