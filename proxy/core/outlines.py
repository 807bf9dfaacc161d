"""A list whose members are only outlined until they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import overload


class Outlined[T](Sequence[T]):
    """A request's messages, as their text is not kept from one request to the next.

    `whole` gives the member at one of the `places`.
    """

    def __init__(self, outlines: list[T], whole: Callable[[int], T], places: range) -> None:
        self.outlines, self._whole, self._places = outlines, whole, places

    def __len__(self) -> int:
        return len(self._places)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __iter__(self) -> Iterator[T]:
        return map(self._whole, self._places)

    @overload
    def __getitem__(self, at: int) -> T: ...

    @overload
    def __getitem__(self, at: slice) -> Outlined[T]: ...

    def __getitem__(self, at: int | slice) -> T | Outlined[T]:
        if isinstance(at, slice):
            return Outlined(self.outlines[at], self._whole, self._places[at])
        return self._whole(self._places[at])


def outlines_of[T](members: Sequence[T]) -> Sequence[T]:
    """The outlines where there are some, and otherwise the members themselves."""
    return members.outlines if isinstance(members, Outlined) else members
