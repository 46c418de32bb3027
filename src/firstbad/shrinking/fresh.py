"""A tester for programs that will never be run again."""

from firstbad.config.case import Case
from firstbad.envs.spec import EnvSpec
from firstbad.testing.results import Result
from firstbad.testing.run_cache import NoRunCache
from firstbad.testing.tester import UvTester


class FreshTester(UvTester):
    """It checks the ends as any tester does, and keeps their environments for the candidates."""

    def stop_caching(self) -> None:
        self._runs = NoRunCache()

    def run_afresh(self, spec: EnvSpec, case: Case) -> Result:
        assert isinstance(self._runs, NoRunCache)
        return self.test(spec, case)
