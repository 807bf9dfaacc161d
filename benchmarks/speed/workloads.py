"""Seeded requests. Words come from the tokenizer's vocabulary, with a natural spread of use."""

import functools
import itertools
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import splintr

from proxy.text.tokens import O200K

MODEL = "gpt-5-mini"
PATHS = {"chat": "chat/completions", "responses": "responses", "messages": "messages"}
_TURN_TOKENS = 420
_CROWD_TURNS, _SCRIPTS = 100_000 // _TURN_TOKENS, 20
_seeds = itertools.count()


@functools.cache
def _vocabulary(language):
    encoding = splintr.Tokenizer.from_pretrained(O200K.name)
    shape = re.compile(" [a-z]{2,}" if language == "en" else "[\u4e00-\u9fff]{1,3}")
    tokens = (encoding.decode_lossy([rank]) for rank in range(100_000))
    words = [token for token in tokens if shape.fullmatch(token)][:12_000]
    return words, list(itertools.accumulate(1 / rank for rank in range(3, len(words) + 3)))


def prose(language, tokens, rng):
    words, weights = _vocabulary(language)
    chosen = rng.choices(words, cum_weights=weights, k=tokens)
    sentences = ("".join(chosen[at : at + 15]).strip() for at in range(0, tokens, 16))
    return (
        " ".join(f"{s.capitalize()}." for s in sentences)
        if language == "en"
        else "。".join(sentences) + "。"
    )


def _body(messages, dialect="chat", **fields):
    key = "input" if dialect == "responses" else "messages"
    fields |= {"max_tokens": 1000} if dialect == "messages" else {}
    return json.dumps({"model": MODEL, key: messages, **fields}, ensure_ascii=False).encode()


def _question(language, rng):
    return {"role": "user", "content": prose(language, 60, rng)}


def _turn(language, rng):
    answer = prose(language, _TURN_TOKENS - 60, rng)
    return [_question(language, rng), {"role": "assistant", "content": answer}]


def _step(language, rng):
    words = _vocabulary("en")[0]
    name = lambda: "_".join(word.strip() for word in rng.choices(words[:1500], k=2))  # noqa: E731
    lines = rng.choice([3, 10, 30, 120])
    output = (f"{n}\t{name()} = {name()}()  # {prose(language, 5, rng)}" for n in range(lines))
    call = {"name": "read", "arguments": json.dumps({"path": f"src/{name()}.py"})}
    id = f"call_{rng.getrandbits(40):x}"
    calls = [{"id": id, "type": "function", "function": call}]
    return [
        {"role": "assistant", "content": prose(language, 30, rng), "tool_calls": calls},
        {"role": "tool", "tool_call_id": id, "content": "\n".join(output)},
    ]


@dataclass(frozen=True)
class Workload:
    """Every proxy gets the same bodies. The first is a warm-up, and is not measured."""

    name: str
    language: str
    kind: str
    count: int
    tokens: int = 0
    headers: dict = field(default_factory=dict)
    dialect: str = "chat"
    seed: int = field(default_factory=lambda: next(_seeds))

    def bodies(self) -> Iterator[bytes]:
        return itertools.islice(
            getattr(self, f"_{self.kind}")(random.Random(self.seed)), self.count + 1
        )

    def _history(self, rng):
        return [m for _ in range(self.tokens // _TURN_TOKENS) for m in _turn(self.language, rng)]

    def _short(self, rng, **fields):
        while True:
            question = {"role": "user", "content": prose(self.language, 15, rng)}
            yield _body([question], self.dialect, **fields)

    def _stream(self, rng):
        return self._short(rng, stream=True)

    def _repeat(self, rng):
        return itertools.repeat(next(self._short(rng)))

    def _first_sight(self, rng):
        while True:
            yield _body([*self._history(rng), _question(self.language, rng)], self.dialect)

    def _next_turn(self, rng):
        history = self._history(rng)
        while True:
            history += _turn(self.language, rng)
            yield _body(history[:-1], self.dialect)

    def _agent(self, rng):
        history = [
            _question(self.language, rng),
            *(m for _ in range(20) for m in _step(self.language, rng)),
        ]
        while True:
            history += _step(self.language, rng)
            yield _body(history)


@dataclass(frozen=True)
class Crowd:
    """Chats of 100k tokens that take turns. Each has been seen once before any is measured."""

    live: int
    language: str
    dialect = "chat"
    count = 100

    @property
    def headers(self):
        return _context("budget", "8k")

    @functools.cached_property
    def _scripts(self):
        rng, turns = random.Random(self.live), _CROWD_TURNS + self.count + 1
        return [
            [message for _ in range(turns) for message in _turn(self.language, rng)]
            for _ in range(min(self.live, _SCRIPTS))
        ]

    def _request(self, number):
        turn, chat = divmod(number, self.live)
        script = self._scripts[chat % _SCRIPTS][: 2 * (_CROWD_TURNS + turn) - 1]
        # With this, no two chats have a message in common.
        return _body([m | {"content": f"{m['content']} ({chat})"} for m in script])

    def openings(self) -> Iterator[bytes]:
        return map(self._request, range(self.live))

    def bodies(self) -> Iterator[bytes]:
        """The next turns, each of the chat that has waited longest."""
        return map(self._request, range(self.live, self.live + self.count + 1))


def _context(mode, budget=None):
    return {"X-Context-Mode": mode} | ({"X-Context-Budget": budget} if budget else {})


def against_peers(language):
    yield Workload("short", language, "short", 600, headers=_context("budget"))
    for label, tokens, budget, firsts, nexts in [
        ("8k", 8000, "4k", 30, 20),
        ("100k", 100_000, "8k", 5, 60),
        ("1M", 1_000_000, "8k", 1, 15),
    ]:
        headers = _context("budget", budget)
        yield Workload(
            f"{label} chat, first sight", language, "first_sight", firsts, tokens, headers
        )
        yield Workload(f"{label} chat, next turn", language, "next_turn", nexts, tokens, headers)
    yield Workload("agent, next step", language, "agent", 80, headers=_context("agent", "16k"))
    yield Workload("200-chunk stream", language, "stream", 20)


def every_mode(dialect):
    for mode in (
        "budget",
        "auto",
        "full",
        "normal",
        "window",
        "lean",
        "summary",
        "agent",
        "deep",
        "anchor",
    ):
        headers = _context(mode, None if mode == "full" else "8k") | {"X-Context-Task": "bench"}
        yield Workload(mode, "en", "next_turn", 80, 100_000, headers, dialect)
    yield Workload("cache hit (short)", "en", "repeat", 400, 0, _context("cache"), dialect)
