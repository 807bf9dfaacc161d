"""Measures how much of the evidence that questions need is still in the prompt.

FILES are JSON lines, gzipped or not, with one conversation a line:

\b
{"messages": [{"role": "user", "content": "..."}, ...],
 "questions": [{"question": "...", "evidence": ["a passage copied from a message", ...]}]}

Each question is asked as the conversation's next message. No model is called.
"""

import gzip
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Annotated, Any

import click
import msgspec

from proxy.cli.terminal import table
from proxy.core.conversation import Conversation
from proxy.core.errors import CannotFit, ProxyError
from proxy.core.model import Model
from proxy.core.options import parse_tokens
from proxy.dialects.registry import CHAT
from proxy.engine.limits import limits_for
from proxy.engine.planner import make_plan
from proxy.engine.relevance import MeaningNeed
from proxy.engine.scene import Scene
from proxy.modes.catalog import Catalog
from proxy.retrieval.multilingual import MultilingualVectors
from proxy.retrieval.terms import terms
from proxy.retrieval.vector_files import VectorsUnavailable
from proxy.text.passages import split
from proxy.text.tokens import O200K

MODEL = Model("benchmark", O200K, window=10_000_000)
PASSAGE_TOKENS = 120
_SENTENCE_END = re.compile(r"(?<=[。！？\n])|(?<=[.!?] )")

Messages = list[dict[str, Any]]
Method = Callable[[str, int], str]
"""The text of the prompt for a question and a budget."""
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class Question(msgspec.Struct):
    question: Text
    evidence: Annotated[list[Text], msgspec.Meta(min_length=1)]


class Case(msgspec.Struct):
    messages: Annotated[Messages, msgspec.Meta(min_length=1)]
    questions: Annotated[list[Question], msgspec.Meta(min_length=1)]


def _opened(
    _: click.Context, __: click.Parameter, folder: Path | None
) -> MultilingualVectors | None:
    try:
        return MultilingualVectors(folder) if folder else None
    except VectorsUnavailable as error:
        raise click.BadParameter(str(error)) from None


vectors_option = click.option(
    "--vectors",
    type=click.Path(True, file_okay=False, path_type=Path),
    callback=_opened,
    help="Match across languages with the folder that `ctxmode download` printed.",
)


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(True, dir_okay=False))
@click.option(
    "--budget",
    "budgets",
    type=parse_tokens,
    metavar="TOKENS",
    multiple=True,
    default=("2000", "4000"),
    show_default=True,
    help="The input budget. Give it again for more columns.",
)
@vectors_option
def main(
    files: tuple[str, ...], budgets: tuple[int, ...], vectors: MultilingualVectors | None
) -> None:
    methods = {
        "window": window,
        "BM25 top-k": bm25,
        "ctxmode budget": partial(budget_mode, vectors=vectors),
    }
    rows = []
    for file in map(Path, files):
        cases = list(read_cases(file))
        if not cases:
            raise click.ClickException(f"{file} holds no conversation.")
        for name, prepare in methods.items():
            kept: dict[int, list[float]] = {budget: [] for budget in budgets}
            for case in cases:
                method = prepare(case.messages)
                for asked in case.questions:
                    for budget, shares in kept.items():
                        shares.append(evidence_kept(asked.evidence, method(asked.question, budget)))
            count = sum(len(case.questions) for case in cases)
            rows.append((file.name, count, name, *(f"{mean(kept[b]):.3f}" for b in budgets)))
    table(("file", "questions", "method", *(f"in {budget:,}" for budget in budgets)), rows)


def evidence_kept(evidence: list[str], prompt: str) -> float:
    """The share of the evidence, by characters, whose sentences stand verbatim in the prompt."""
    prompt = " ".join(prompt.split())
    sentences = [" ".join(s.split()) for passage in evidence for s in _SENTENCE_END.split(passage)]
    return sum(len(s) for s in sentences if s in prompt) / sum(map(len, sentences))


def window(messages: Messages) -> Method:
    """As much of the end of the conversation as fits."""
    passages, sizes = _passages(messages)

    def prompt(question: str, budget: int) -> str:
        room, start = budget - O200K.count(question), len(passages)
        while start and (room := room - sizes[start - 1]) >= 0:
            start -= 1
        return "".join(passages[start:])

    return prompt


def bm25(messages: Messages) -> Method:
    """The best passages by stemmed BM25. They get the whole budget, and pay for no labels."""
    passages, sizes = _passages(messages)
    counts = [Counter(terms(passage)) for passage in passages]
    usual = mean(count.total() for count in counts) or 1
    damping = [1.2 * (0.25 + 0.75 * count.total() / usual) for count in counts]

    def prompt(question: str, budget: int) -> str:
        scores = [0.0] * len(passages)
        for term in dict.fromkeys(terms(question)):
            having = [at for at, count in enumerate(counts) if term in count]
            rarity = math.log((len(passages) + 1) / (len(having) + 0.5))
            for at in having:
                scores[at] += rarity * counts[at][term] / (counts[at][term] + damping[at])
        room, chosen = budget - O200K.count(question), []
        for at in sorted(range(len(passages)), key=lambda at: -scores[at]):
            if sizes[at] <= room:
                room -= sizes[at]
                chosen.append(at)
        return "".join(passages[at] for at in sorted(chosen))

    return prompt


def budget_mode(messages: Messages, vectors: MultilingualVectors | None = None) -> Method:
    """The prompt that the proxy would send, with its labels and the last exchange."""
    mode = Catalog().modes["budget"]

    def prompt(question: str, budget: int) -> str:
        request = CHAT.parse(body_of([*messages, {"role": "user", "content": question}]))
        conversation, supplied = CHAT.read(request, MODEL), {}
        limits = limits_for(
            MODEL, mode.shares.output, cap=mode.cap, budget=budget, conversation=conversation
        )
        try:
            needs = [MeaningNeed] if vectors else []
            scene = Scene(MODEL, limits, mode.shares, supplied=supplied, suppliable=needs)
            plan = make_plan(conversation, mode.steps, scene)
            for need in plan.needs:
                supplied[need.key] = vectors.nearness(need.index, need.query)
                plan = make_plan(conversation, mode.steps, scene)
        except CannotFit:
            return ""
        sent = conversation_of(CHAT.render(request, plan, MODEL).data)
        return "\n".join(message.text for message in sent.messages)

    return prompt


def read_cases(file: Path, kind: Any = Case) -> Iterator[Any]:
    """Each line as a `Case`, or as another struct that has `messages`."""
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if not line.strip():
            continue
        try:
            case = msgspec.json.decode(line, type=kind)
            conversation_of(body_of(case.messages))
        except (ValueError, ProxyError) as error:
            raise click.ClickException(
                f"{file}, line {number}: {error}. Expected JSON lines in UTF-8; see --help."
            ) from None
        yield case


def _passages(messages: Messages) -> tuple[list[str], list[int]]:
    texts = [message.text + "\n" for message in conversation_of(body_of(messages)).messages]
    passages = [passage for text in texts for passage in split(text, PASSAGE_TOKENS, O200K)]
    return passages, [O200K.count(passage) for passage in passages]


def body_of(messages: Messages) -> bytes:
    return msgspec.json.encode({"model": MODEL.name, "messages": messages})


def conversation_of(body: bytes) -> Conversation:
    return CHAT.read(CHAT.parse(body), MODEL)


if __name__ == "__main__":
    main()
