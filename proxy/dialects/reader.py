"""The one reader of requests. A dialect supplies its fields' names, and how to read one item."""

import dataclasses
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import msgspec

from proxy.core.body import Body, Item, digest, digest_each
from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest
from proxy.core.memo import Memo
from proxy.core.model import Caching, Model
from proxy.core.plan import Plan
from proxy.core.protocols import Counts, Reading, Request
from proxy.core.redaction import Credential
from proxy.core.threads import GIANT, SMALL, Work
from proxy.dialects import counting, wire
from proxy.dialects.counted import NO_COUNT, counted, from_outline, with_counts
from proxy.dialects.credentials import SECRET_NAME, credentials_in
from proxy.dialects.grouping import Regrouped
from proxy.dialects.known_items import KnownItems
from proxy.dialects.outlines import outlined
from proxy.dialects.pdfs import may_hold_pdf
from proxy.dialects.pieces import Piece, PieceReader
from proxy.dialects.splitting import Split, splitting

# Even looking up more items than this takes too long for the event loop.
_MOST_LOOKED_UP = 5000
_USER_FIELDS = ("safety_identifier", "user", "metadata")


class _Field(NamedTuple):
    """What a top-level field other than the messages costs and holds."""

    tokens: int
    credentials: tuple[Credential, ...]
    deferred: Mapping[str, int]
    """The size of each tool that takes no room until it is loaded."""


_fields: Memo[tuple[str, bytes, bytes], _Field] = Memo(10_000)


class RequestReader(ABC):
    """The half of a dialect that all share. Only what has not been seen before is counted."""

    name: str
    list_field: str
    schema_fields: tuple[str, ...]
    """The fields that the model reads, besides the messages."""
    output_limits: tuple[str, ...]
    """The fields that limit the output. Where several are set, the first wins."""
    system_field = ""
    """The field that holds the system prompt, if that is no item."""

    @abstractmethod
    def read_item(self, item: Any, model: Model, name: str) -> tuple[Piece, ...]:
        """Read one decoded item. If it has an unknown shape, raise `BadRequest` with its name."""

    def listed(self, split: Split) -> Split:
        """The request's items, for a dialect that has more ways than a list to give them."""
        return split

    def hidden_by(self, request: Request) -> str:
        return ""

    def is_compaction(self, request: Request) -> bool:
        return False

    def caching(self, request: Request, model: Model) -> Caching:
        if model.breakpoint != "cache_control":
            return "automatic"
        if b'"cache_control"' in request.body.data:
            return "marked"
        return "unmarked" if self.takes_breakpoints(model) else "none"

    def takes_breakpoints(self, model: Model) -> bool:
        """Whether `cache_control` reaches this model from a request in this dialect."""
        return False

    def fields_for(self, request: Request, plan: Plan) -> wire.Fields:
        """The top-level fields to send with a plan's messages."""
        fields = dict(request.fields)
        for name in self.output_limits:
            if plan.max_output and wire.is_set(fields, name):
                fields[name] = wire.encode(plan.max_output)
        return fields

    def headers_for(self, body: Body, given: Mapping[str, str]) -> dict[str, str]:
        return {}

    def output_limit_fields(self, model: Model, like: Request | None) -> Sequence[str]:
        return self.output_limits

    def with_items(self, request: Request, items: Sequence[Item]) -> bytes:
        return wire.rebuild(request.fields, self.list_field, items).data

    def system_items(self, request: Request) -> list[Item]:
        """The top-level system prompt, as the message that the engine takes it for."""
        if not wire.is_set(request.fields, self.system_field):
            return []
        return [wire.encode({"role": "system", "content": request.fields[self.system_field]})]

    # Parsing: the fields, and the items as yet unread.

    def parse(self, data: bytes) -> Request:
        return self.parsing(data).run()

    def parsing(self, data: bytes) -> Work[Request]:
        size, split = splitting(data, self.list_field)
        return Work(size, lambda: self._request(self.listed(split())))

    def _request(self, split: Split) -> Request:
        fields, faults = split.fields, list[BadRequest]()

        def field(name: str, kind: Any) -> Any:
            try:
                return wire.field(fields, name, kind)
            except BadRequest as fault:
                faults.append(fault)
                return None

        limits = [field(name, float | None) for name in self.output_limits]
        model, stream = field("model", str | None), field("stream", bool | None)
        return Request(
            split.body,
            fields,
            split.items,
            split.digests,
            model=model or "",
            stream=bool(stream),
            user=_user_of(split),
            # llama.cpp takes -1 for "no limit".
            max_output=next((int(limit) for limit in limits if limit and 0 < limit < 2**62), None),
            fault=faults[0] if faults else None,
        )

    # Reading: the items' text and size.

    def read(self, request: Request, model: Model) -> Conversation:
        return self.reading(request, model).run().conversation

    def reading(
        self, request: Request, model: Model, stored: Callable[[], Counts] = dict
    ) -> Work[Reading]:
        if len(request.items) > _MOST_LOOKED_UP:
            size = max(len(request.body.data), SMALL + 1)
            return Work(size, lambda: self._look_up(request, model, stored).run())
        return self._look_up(request, model, stored)

    def counts_in(self, request: Request, conversation: Conversation) -> Counts:
        readings = cast("Regrouped", conversation).readings[len(self.system_items(request)) :]
        return {
            name: list(map(counted, pieces))
            for name, pieces in zip(request.digests, readings, strict=True)
        }

    def _look_up(
        self, request: Request, model: Model, stored: Callable[[], Counts]
    ) -> Work[Reading]:
        terms = f"{self.name} {model.counting}".encode()
        system = self.system_items(request)
        item_at = _item_finder(system, request)
        digests = [*digest_each(system), *request.digests]
        known = KnownItems(digests, terms)
        unseen = known.unseen
        field_keys = {
            name: (name, digest(value), terms)
            for name, value in request.fields.items()
            if self._is_worth_reading(request, name)
        }
        known_fields = {name: _fields.get(key) for name, key in field_keys.items()}

        def finish() -> Reading:
            counts = stored() if size > SMALL else {}
            uncounting = dataclasses.replace(model, tokenizer=NO_COUNT) if counts else model
            for at in unseen:
                sizes = counts.get(digests[at], ())
                if pieces := from_outline(sizes):
                    known.add(at, pieces)
                    continue
                item, name = item_at(at), self._item_name(at, len(system))
                # Counts from elsewhere lack the size that a PDF has as text.
                if sizes and not may_hold_pdf(item):
                    uncounted = self._pieces(item, uncounting, name)
                    known.add(at, tuple(map(with_counts, uncounted, sizes, strict=True)))
                else:
                    known.add(at, self._pieces(item, model, name))
            fields = [
                field or _fields.put(field_keys[name], self._field(request, name, model))
                for name, field in known_fields.items()
            ]
            items = known.whole()
            extra = sum([field.tokens for field in fields]) + counting.REPLY_FRAMING
            loaded = {name for piece in items.unusual for name in piece.loads}
            extra += sum([field.deferred.get(name, 0) for name in loaded for field in fields])
            conversation = Regrouped(items, item_at, extra, terms, self.is_compaction(request))
            credentials = [each for field in fields for each in field.credentials]
            credentials += [each for piece in items.unusual for each in piece.credentials]
            fault = request.fault or self._empty_list(request)
            if not fault and any(piece.is_unreadable for piece in items.unusual):
                at = next(at for at, pieces in enumerate(items.readings) if pieces[0].is_unreadable)
                fault = self._fault_in(item_at(at), model, self._item_name(at, len(system)))
            return Reading(conversation, credentials, fault)

        size = sum([len(item_at(at)) for at in unseen])
        size += sum([len(request.fields[n]) for n, field in known_fields.items() if not field])
        # However small a PDF is, reading it waits for another process, and perhaps for long.
        if size <= GIANT and any(may_hold_pdf(item_at(at)) for at in unseen):
            size += GIANT
        return Work(size, finish)

    def _is_worth_reading(self, request: Request, name: str) -> bool:
        """Whether a top-level field can cost tokens or hold a credential."""
        if name == self.list_field:
            return not request.items
        opener = memoryview(request.fields[name])[0]
        if opener == ord('"'):
            return name not in ("model", self.system_field) and bool(SECRET_NAME.fullmatch(name))
        return opener in b"[{" and name != self.system_field

    def _field(self, request: Request, name: str, model: Model) -> _Field:
        value = wire.read(request.fields[name], Any, name)
        is_read = name in self.schema_fields or name == self.list_field
        shown, deferred = counting.without_deferred(value) if name == "tools" else (value, [])
        tokens = counting.schema_tokens(shown, model) if is_read else 0
        sizes = {str(tool.get("name")): counting.schema_tokens(tool, model) for tool in deferred}
        return _Field(tokens, credentials_in(value, name), sizes)

    def _pieces(self, item: Item, model: Model, name: str) -> tuple[Piece, ...]:
        value = wire.read(item, Any, name)
        try:
            return outlined(self.read_item(value, model, name), value)
        except BadRequest:
            piece = PieceReader("u", model)
            piece.add_opaque({"item": value}, "unreadable")
            return (msgspec.structs.replace(piece.finish(), is_unreadable=True),)

    def _fault_in(self, item: Item, model: Model, name: str) -> BadRequest | None:
        """An error names a position, so it cannot be kept with an item that may move."""
        try:
            self.read_item(wire.read(item, Any, name), model, name)
        except BadRequest as fault:
            return fault
        return None

    def _item_name(self, at: int, system_items: int) -> str:
        return self.system_field if at < system_items else f"{self.list_field}[{at - system_items}]"

    def _empty_list(self, request: Request) -> BadRequest | None:
        if request.items or self.hidden_by(request):
            return None
        name = self.list_field
        return BadRequest(f"`{name}` must be a list of at least one message.", param=name)


def _item_finder(system: Sequence[Item], request: Request) -> Callable[[int], Item]:
    """Gives an item by its place in the conversation, where the `system_items` come first."""
    if not system:
        return request.items.__getitem__
    return lambda at: system[at] if at < len(system) else request.items[at - len(system)]


def _user_of(split: Split) -> str:
    """The id of the person, from whichever field a client puts it in."""
    fields = split.fields
    read = partial(wire.load, decode=msgspec.json.decode)
    named = {name: read(bytes(fields[name])) for name in _USER_FIELDS if name in fields}
    user = _first_user(named)
    # Halves of emoji were read as one replacement character, and would make two ids alike.
    return _first_user(json.loads(split.body.data)) if "\ufffd" in user else user


def _first_user(fields: Mapping[str, Any]) -> str:
    metadata = fields.get("metadata")
    in_metadata = metadata.get("user_id") if isinstance(metadata, dict) else None
    for user in (fields.get("safety_identifier"), fields.get("user"), in_metadata):
        if user is not None and user != "":
            return str(user)
    return ""
