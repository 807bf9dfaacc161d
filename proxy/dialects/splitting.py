"""Splitting a request into its fields and list items, reading only what is new since last time."""

import secrets
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import msgspec
from msgspec import Raw

from proxy.core.body import Body, Item, digest_each
from proxy.core.errors import BadRequest
from proxy.core.memo import Memo
from proxy.core.threads import SMALL, Work
from proxy.dialects.wire import Fields, elements, is_list, members, mend

# It stands in for the known items. No caller can guess it, so none can plant it elsewhere.
_STAND_IN = f'"{secrets.token_hex(16)}"'.encode()
_SAMPLE = 64
# A body that is not here costs little more than its digests, so this gets no more room with scale.
_recent: Memo[tuple[str, int, bytes], Body] = Memo(
    16_000_000, lambda body: 2 * len(body.data), scales=False
)


class Split(NamedTuple):
    """A request's fields, the items of its list, their digests, and its body."""

    fields: Fields
    items: Sequence[Item]
    digests: Sequence[bytes]
    body: Body


def splitting(data: bytes, key: str) -> Work[Split]:
    """The work of splitting a request whose list is under `key`."""
    if len(data) <= SMALL:
        return Work(0, partial(_afresh, data, key))
    # Text that is known is only compared and copied. New text is split some twenty times more
    # quickly than it is tokenized, unless it is a great many small values.
    earlier = _continued_body(data, key)
    known = len(earlier.data) - len(earlier.tail) if earlier else 0
    size = known // 100 + (len(data) - known) // 20
    if size <= SMALL:
        size += 2 * data.count(b",", known)
    return Work(size, partial(_split, data, key, earlier))


def _split(data: bytes, key: str, earlier: Body | None) -> Split:
    result = (earlier and _continued(data, key, earlier)) or _afresh(data, key)
    body = result.body
    # With half an emoji in it, the items that are read are not the body's own.
    if len(body.items) > 1 and body.items is result.items:
        name = _name(data, key, (len(data) - len(body.tail)).bit_length())
        _recent.put(name, body)
    return result


def _name(data: bytes, key: str, bits: int) -> tuple[str, int, bytes]:
    """A sample from deep in a body, past any system prompt that conversations share."""
    at = 1 << max(bits - 1, 0)
    return key, at, data[max(at - _SAMPLE, 0) : at]


def _continued_body(data: bytes, key: str) -> Body | None:
    """A recent body whose bytes this one repeats, up to the end of its last item."""
    for bits in range(len(data).bit_length(), len(data).bit_length() - 3, -1):
        if earlier := _recent.get(_name(data, key, bits)):
            known = len(earlier.data) - len(earlier.tail)
            if data.startswith(memoryview(earlier.data)[:known]):
                return earlier
    return None


def _continued(data: bytes, key: str, earlier: Body) -> Split | None:
    """Split only what follows the earlier body's items."""
    known = len(earlier.data) - len(earlier.tail)
    try:
        fields, items, digests, rest = _afresh(earlier.head + _STAND_IN + data[known:], key)
    except BadRequest:
        return None  # so that the error gives its true position
    spaced_alike = len(items) == 1 or rest.separator == earlier.separator
    if not (items and rest.items is items and bytes(items[0]) == _STAND_IN and spaced_alike):
        return None
    # Copies, since a `Raw` would keep each turn's whole buffer alive.
    items, digests = [*earlier.items, *map(bytes, items[1:])], [*earlier.digests, *digests[1:]]
    stop = len(data) - len(rest.tail) + rest.tail.index(b"]") + 1
    fields[key] = Raw(memoryview(data)[earlier.head.rindex(b"[") : stop])
    body = Body(data, earlier.head, items, digests, earlier.separator, rest.tail)
    return Split(fields, items, digests, body)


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
        starts = accumulate((len(item) + len(separator) for item in items), initial=start)
        exact = [data[at : at + len(item)] for at, item in zip(starts, items, strict=False)]
    tail = data[start + len(joined) :]
    return Body(data, data[:start], exact, digest_each(exact), separator, tail)
