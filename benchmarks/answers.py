"""Measures how well a model answers from the prompt that each mode gives it.

FILE is that of `benchmarks.recall`, with an `answer` for each question, and a `category` if the
scores should be given by kind. Each question is asked as the conversation's next message.

A score is the share of the reference answer's words that the model's answer has. It is followed by
half the width of its 95% interval. Answers are kept by prompt, so a rerun asks only what is new.
"""

import asyncio
import contextlib
import itertools
import logging
import math
import os
import random
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Annotated, NamedTuple

import aiohttp
import click
import msgspec
import platformdirs
from aiohttp import test_utils, web

from benchmarks import recall
from proxy.app.logs import configure_logs
from proxy.app.wiring import open_app
from proxy.cli.terminal import table
from proxy.core.body import digest
from proxy.core.errors import ProxyError
from proxy.core.options import parse_tokens
from proxy.dialects.registry import CHAT
from proxy.exchange.pipeline import Exchange
from proxy.exchange.stages import Gathered, Inbound
from proxy.settings import Settings
from proxy.text.tokens import O200K

BASELINE = "BM25"
INSTRUCTION = "Answer the last question from the conversation, in one short sentence."
_PATIENCE = aiohttp.ClientTimeout(total=900)
_ARTICLES = frozenset({"a", "an", "the"})
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|\d+|[^\W\d_\u3040-\u9fff]+")


class AnsweredQuestion(msgspec.Struct):
    question: recall.Text
    answer: str | int | float | None = None
    category: str | int = ""


class AnsweredCase(msgspec.Struct):
    messages: Annotated[recall.Messages, msgspec.Meta(min_length=1)]
    questions: list[AnsweredQuestion]


class Trial(NamedTuple):
    """A question with its conversation."""

    messages: recall.Messages
    question: str
    reference: str
    kind: str


@click.command(help=__doc__)
@click.argument("file", type=click.Path(True, dir_okay=False, path_type=Path))
@click.option("--upstream", required=True, help="The base URL of an OpenAI-compatible server.")
@click.option("--model", required=True)
@click.option("--key-env", metavar="NAME", help="The variable that holds the upstream's key.")
@click.option(
    "--mode",
    "modes",
    multiple=True,
    default=("window", "budget"),
    show_default=True,
    help="Give it again for more rows.",
)
@click.option("--budget", type=parse_tokens, metavar="TOKENS", default="1000", show_default=True)
@click.option("--max-tokens", default=32, show_default=True, help="The longest answer.")
@click.option("--sample", type=click.IntRange(1), help="Ask only so many, the same on each run.")
@click.option("--parallel", type=click.IntRange(1), default=4, help="Requests at a time.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    default=platformdirs.user_cache_path("ctxmode") / "answers",
    help="The folder that keeps answers.",
)
def main(
    file: Path,
    upstream: str,
    model: str,
    key_env: str | None,
    modes: tuple[str, ...],
    budget: int,
    max_tokens: int,
    sample: int | None,
    parallel: int,
    cache: Path,
) -> None:
    if key_env and not os.environ.get(key_env):
        raise click.ClickException(f"{key_env} is not set.")
    configure_logs(logging.ERROR)
    relay = CachingRelay(upstream, os.environ.get(key_env or "", ""), cache)
    trials = read_trials(file)[:sample]

    async def ask_all() -> dict[str, list[str]]:
        async with exchange_through(relay) as exchange:
            examiner = Examiner(exchange, model, budget, max_tokens)
            return await examiner.ask_all(trials, (BASELINE, *modes), parallel)

    try:
        report(trials, asyncio.run(ask_all()))
    except ProxyError as error:
        raise click.ClickException(str(error)) from None


def read_trials(file: Path) -> list[Trial]:
    """The questions that have an answer, in a fixed random order."""
    trials = [
        Trial(case.messages, asked.question, str(asked.answer), str(asked.category))
        for case in recall.read_cases(file, AnsweredCase)
        for asked in case.questions
        if asked.answer is not None and words(str(asked.answer))
    ]
    if not trials:
        raise click.ClickException(f"{file} holds no question with an `answer`.")
    random.Random(0).shuffle(trials)
    return trials


@dataclass(frozen=True)
class CachingRelay:
    """Stands between the proxy and the model, and asks the model each prompt only once."""

    upstream: str
    key: str
    folder: Path

    async def handle(self, request: web.Request) -> web.Response:
        body, url = await request.read(), f"{self.upstream.rstrip('/')}/chat/completions"
        file = self.folder / f"{digest(url.encode() + body).hex()}.json"
        if not file.exists():
            try:
                status, answer = await self._post(url, body)
            except (aiohttp.ClientError, TimeoutError) as error:
                return web.Response(status=502, text=f"{url} did not answer: {error}")
            if CHAT.answer(answer).error:
                return web.Response(status=max(status, 400), body=answer)
            self.folder.mkdir(parents=True, exist_ok=True)
            file.write_bytes(answer)
        return web.json_response(body=file.read_bytes())

    async def _post(self, url: str, body: bytes) -> tuple[int, bytes]:
        headers = {"content-type": "application/json"}
        if self.key:
            headers["authorization"] = f"Bearer {self.key}"
        call = aiohttp.request("POST", url, data=body, headers=headers, timeout=_PATIENCE)
        async with call as response:
            return response.status, await response.read()


@contextlib.asynccontextmanager
async def exchange_through(relay: CachingRelay) -> AsyncIterator[Exchange]:
    """The real proxy, with stores of its own. It counts as `benchmarks.recall` does."""
    site = web.Application(client_max_size=1 << 30)
    site.router.add_post("/chat/completions", relay.handle)
    async with test_utils.TestServer(site) as server:
        with tempfile.TemporaryDirectory() as folder:
            settings = {
                "upstream": str(server.make_url("")),
                "data_dir": folder,
                "models": {"*": {"tokenizer": O200K.name, "window": recall.MODEL.window}},
                "word_vectors": {"enabled": False},
            }
            async with open_app(Settings.model_validate(settings)) as app:
                yield app.exchange


@dataclass(frozen=True)
class Examiner:
    """Puts questions to one model."""

    exchange: Exchange
    model: str
    budget: int
    max_tokens: int

    async def ask_all(
        self, trials: Sequence[Trial], methods: Sequence[str], parallel: int
    ) -> dict[str, list[str]]:
        """Each method's answers, in the order of the trials."""
        answers = {method: [""] * len(trials) for method in methods}
        waiting = itertools.product(range(len(trials)), answers)

        async def work() -> None:
            for at, method in waiting:
                answers[method][at] = await self.ask(trials[at], method)
                bar.update(1)

        with click.progressbar(length=len(trials) * len(answers), file=sys.stderr) as bar:
            await asyncio.gather(*(work() for _ in range(parallel)))
        return answers

    async def ask(self, trial: Trial, method: str) -> str:
        """The model's answer under a mode, or from the passages that BM25 finds."""
        history, question = trial.messages, trial.question
        headers = {"x-context-mode": method, "x-context-budget": str(self.budget)}
        if method == BASELINE:
            passages = recall.bm25(history)(question, self.budget - O200K.count(INSTRUCTION))
            history, question, headers = [], f"{passages}\n{question}", {"x-context-mode": "full"}
        system, user = {"role": "system", "content": INSTRUCTION}, {"role": "user"}
        messages = [system, *history, user | {"content": question}]
        fields = {"model": self.model, "temperature": 0, "max_tokens": self.max_tokens}
        body = msgspec.json.encode({**fields, "messages": messages})
        parsed = await self.exchange.parse(Inbound(CHAT, body, headers, tenant="benchmark"))
        answer = (await self.exchange.complete(Gathered(parsed))).answer
        if answer.error:
            raise ProxyError(f"{method}, {trial.question!r}: {answer.error}")
        return answer.text


def words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold())) - _ARTICLES


def score(reference: str, answer: str) -> float:
    return len(words(reference) & words(answer)) / len(words(reference))


def report(trials: Sequence[Trial], answers: dict[str, list[str]]) -> None:
    """A row for each kind and method. The gain over the baseline is taken question by question."""
    rows = []
    for kind in ("", *sorted({trial.kind for trial in trials} - {""})):
        chosen = [at for at, trial in enumerate(trials) if kind in ("", trial.kind)]
        scores = {
            method: [score(trials[at].reference, said[at]) for at in chosen]
            for method, said in answers.items()
        }
        for method, got in scores.items():
            gains = [ours - theirs for ours, theirs in zip(got, scores[BASELINE], strict=True)]
            gain = None if method == BASELINE else estimate(gains)
            length = round(mean(len(words(answers[method][at])) for at in chosen))
            rows.append((kind or "all", len(chosen), method, estimate(got), gain, length))
    table(("kind", "questions", "method", "score", f"over {BASELINE}", "words"), rows)


def estimate(values: Sequence[float]) -> str:
    """The mean, and half the width of its 95% interval by the normal approximation."""
    if len(values) < 2:
        return f"{mean(values):.2f}"
    return f"{mean(values):.2f} ± {1.96 * stdev(values) / math.sqrt(len(values)):.2f}"


if __name__ == "__main__":
    main()
