"""Splitting a request into its fields and list items, reading only what is new since last time."""

import secrets
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import msgspec
from blake3 import blake3
from msgspec import Raw

from proxy.core.body import Body, Item, Slices, digest_each
from proxy.core.errors import BadRequest
from proxy.core.memo import Memo
from proxy.core.threads import GIANT, SMALL, Work
from proxy.dialects.wire import Fields, elements, is_list, members, mend

# It stands in for the known items. No caller can guess it, so none can plant it elsewhere.
_STAND_IN = f'"{secrets.token_hex(16)}"'.encode()
_SAMPLE, _PLACES_TRIED = 2048, 16
_UNSETTLED = 4
"""Clients change this many of the last items, to move a cache marker or to ask again."""
_Name = tuple[str, int, int]


class Split(NamedTuple):
    """A request's fields, the items of its list, their digests, and its body."""

    fields: Fields
    items: Sequence[Item]
    digests: Sequence[bytes]
    body: Body


class _Layout(NamedTuple):
    """Where the first items of a body stand. It holds none of the body's bytes."""

    starts: array[int]
    """Of each item, and of the one after the last."""
    separator: bytes
    digests: list[bytes]
    seal: bytes
    """The hash of all up to the last item's end."""

    @property
    def stop(self) -> int:
        return self.starts[-1] - len(self.separator)


class _Known(NamedTuple):
    """The start of a body that has a layout, and the state of its hash at that point."""

    name: _Name
    layout: _Layout
    hashed: blake3


_layouts: Memo[_Name, _Layout] = Memo(10_000_000, lambda layout: 600 + 70 * len(layout.digests))


def splitting(data: bytes, key: str) -> Work[Split]:
    """The work of splitting a request whose list is under `key`."""
    if len(data) <= SMALL:
        return Work(0, partial(_afresh, data, key))
    if len(data) > GIANT:
        return Work(len(data) // 20, lambda: _split(data, key, _known_start(data, key)))
    # New text is split some twenty times more quickly than it is tokenized, unless it is a great
    # many small values.
    known = _known_start(data, key)
    new = known.layout.stop if known else 0
    size = (len(data) - new) // 20
    if size <= SMALL:
        size += 2 * data.count(b",", new)
    return Work(size, partial(_split, data, key, known))


def _split(data: bytes, key: str, known: _Known | None) -> Split:
    if known and (result := _continued(data, key, known.layout)):
        _remember(result.body, key, known)
        return result
    result = _afresh(data, key)
    # With half an emoji in it, the items that are read are not the body's own.
    if result.body.items is result.items:
        _remember(result.body, key, None)
    return result


def _remember(body: Body, key: str, known: _Known | None) -> None:
    count = max(len(body.items) - _UNSETTLED, 1)
    if len(body.items) < 2 or (known and count <= len(known.layout.digests)):
        return
    if isinstance(body.items, Slices):
        starts = body.items.starts[: count + 1]
    else:
        starts = _starts(len(body.head), body.items[:count], body.separator)
    stop = starts[-1] - len(body.separator)
    hashed, done = (known.hashed, known.layout.stop) if known else (blake3(), 0)
    seal = hashed.update(memoryview(body.data)[done:stop]).digest()
    if known:
        _layouts.discard(known.name)
    layout = _Layout(starts, body.separator, list(body.digests[:count]), seal)
    _layouts.put(_name(body.data, key, next(_places(stop))), layout)


def _starts(first: int, items: Sequence[Item], separator: bytes) -> array[int]:
    return array("q", accumulate([len(item) + len(separator) for item in items], initial=first))


def _places(stop: int) -> Iterator[int]:
    """Round positions up to this one, last first, that a body still has when it has grown."""
    for _ in range(_PLACES_TRIED):
        step = 1 << max(stop.bit_length() - 4, 0)
        yield (stop := stop // step * step)
        stop = max(stop - 1, 0)


def _name(data: bytes, key: str, place: int) -> _Name:
    """From samples deep in a body. Conversations may share a system prompt, or a long text."""
    stops = (place // 2, place * 3 // 4, place)
    return key, place, hash(b"".join([data[max(stop - _SAMPLE, 0) : stop] for stop in stops]))


def _known_start(data: bytes, key: str) -> _Known | None:
    """The layout of an earlier body, if this one starts with the same bytes."""
    for place in _places(len(data)):
        if layout := _layouts.get(name := _name(data, key, place)):
            hashed = blake3(memoryview(data)[: layout.stop])
            return _Known(name, layout, hashed) if hashed.digest() == layout.seal else None
    return None


def _continued(data: bytes, key: str, known: _Layout) -> Split | None:
    """Split only what follows the known items."""
    head, separator = data[: known.starts[0]], known.separator
    try:
        fields, new, digests, rest = _afresh(head + _STAND_IN + data[known.stop :], key)
    except BadRequest:
        return None  # so that the error gives its true position
    spaced_alike = len(new) == 1 or rest.separator == separator
    if not (new and rest.items is new and bytes(new[0]) == _STAND_IN and spaced_alike):
        return None
    starts = known.starts[:-1] + _starts(known.starts[-1], new[1:], separator)
    items, digests = Slices(data, starts, len(separator)), [*known.digests, *digests[1:]]
    stop = len(data) - len(rest.tail) + rest.tail.index(b"]") + 1
    fields[key] = Raw(memoryview(data)[head.rindex(b"[") : stop])
    return Split(fields, items, digests, Body(data, head, items, digests, separator, rest.tail))


def _afresh(data: bytes, key: str) -> Split:
    mended = data
    try:
        try:
            fields = members(data)
        except msgspec.DecodeError:
            fields = members(mended := mend(data))
    except msgspec.ValidationError:
        raise BadRequest("The request body must be a JSON object.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(f"The request body is not valid JSON: {error}.") from None
    except RecursionError:
        raise BadRequest("The request body's JSON is nested too deeply.") from None
    items = elements(fields[key]) if key in fields and is_list(fields[key]) else []
    body = _layout(data, mended, items)
    return Split(fields, items, body.digests or digest_each(items), body)


def _layout(data: bytes, mended: bytes, items: Sequence[Raw]) -> Body:
    """Find the items in the original bytes. Unevenly spaced ones leave the body in one piece."""
    if not items:
        return Body.whole(data)
    start = mended.find(items[0])
    after_first = start + len(items[0])
    separator = b","
    if len(items) > 1:
        separator = mended[after_first : mended.find(items[1], after_first)]
    joined = separator.join(items) if len(separator) <= 64 else b"\0"
    if not mended.startswith(joined, start):
        return Body.whole(data)
    exact: Sequence[Item] = items
    if mended is not data:
        exact = Slices(data, _starts(start, items, separator), len(separator))
    tail = data[start + len(joined) :]
    return Body(data, data[:start], exact, digest_each(exact), separator, tail)
