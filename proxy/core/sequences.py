"""Comparing texts and lists."""

from collections.abc import Iterable
from itertools import takewhile
from operator import eq


def common_start(one: Iterable[object], two: Iterable[object]) -> int:
    """How many members the two have in common before they first differ."""
    return sum(takewhile(bool, map(eq, one, two, strict=False)))
