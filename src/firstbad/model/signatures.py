"""Comparing the signatures of failures from different releases."""

import re
from functools import lru_cache

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")

_SUFFIX = r"(?:[._-]?(?:a|b|rc|dev|post)\d+)*(?:\+\w+(?:\.\w+)*)?"
_DECIMAL_OR_VERSION = re.compile(rf"-?\d+(?:\.\d+)+(?:e[-+]?\d+)?{_SUFFIX}|-?\d+e[-+]?\d+")


@lru_cache
def without_versions(signature: str) -> str:
    """With versions and decimal numbers masked. Whole numbers often tell two faults apart."""
    return _DECIMAL_OR_VERSION.sub("#", signature)


def without_numbers(signature: str) -> str:
    return NUMBER.sub("#", without_versions(signature))
