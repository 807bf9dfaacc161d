"""Notes on a document. It is read once, for its sections; the rest is written from those lines."""

from collections.abc import Iterator
from functools import partial

import msgspec

from proxy.core.conversation import Message
from proxy.core.model import Tokenizer
from proxy.core.plan import Need
from proxy.core.protocols import RequestContext
from proxy.core.threads import offload
from proxy.engine.steps.document_notes import Notes, NotesNeed
from proxy.summaries.scheduler import SummaryScheduler, SummaryTask
from proxy.summaries.summariser import Summariser
from proxy.text.sections import document_id, document_in, sections

_BY_SECTION = "Sum up each section of this text in one line. Start each line with its § number."
_WHOLE = (
    "These lines sum up the sections of one document. On the first line, say what the document is. "
    "Below it, list its key points and figures, each on a line that starts with a dash."
)
_SECTIONS_A_CALL = 12
_SIZE = 600


class DocumentNotes:
    """The supplier of `NotesNeed`."""

    def __init__(self, scheduler: SummaryScheduler) -> None:
        self._scheduler = scheduler

    async def supply(self, need: Need, context: RequestContext) -> Notes:
        assert isinstance(need, NotesNeed)
        scheduler, message = self._scheduler, context.conversation[need.message]
        summariser = Summariser(context, need.model, _SIZE)
        key = summariser.key(message.digest)

        async def write() -> None:
            await scheduler.keep(key, msgspec.msgpack.encode(await _notes_on(message, summariser)))

        async def outcome() -> Notes:
            problem = await scheduler.finish(
                SummaryTask(key, write, summariser.pause_key, key), need.wait, context
            )
            stored = await scheduler.get(key)
            if stored:
                return msgspec.msgpack.decode(stored, type=Notes)
            return Notes(problem=problem or "they could not be stored")

        return await scheduler.shown(f"{key}/{need.cut}", Notes, outcome, context)


async def _notes_on(message: Message, summariser: Summariser) -> Notes:
    document, _ = await offload(4 * message.tokens, partial(document_in, message))
    batches = await offload(
        len(document),
        lambda: list(_batches(document, summariser.chunk, summariser.model.tokenizer)),
    )
    lines = "\n".join([await summariser.fold(_BY_SECTION, batch) for batch in batches])
    headline, _, points = (await summariser.fold(_WHOLE, lines)).partition("\n")
    levels = (f"Document {document_id(document)}: {headline}", points.strip(), lines)
    return Notes(tuple(filter(None, levels)))


def _batches(document: str, room: int, tokenizer: Tokenizer) -> Iterator[str]:
    batch: list[str] = []
    size = 0
    for number, part in enumerate(sections(document), 1):
        text = f"§{number}\n{document[part.start : part.stop]}"
        tokens = tokenizer.count(text)
        if batch and (len(batch) == _SECTIONS_A_CALL or size + tokens > room):
            yield "\n".join(batch)
            batch, size = [], 0
        batch.append(text)
        size += tokens
    yield "\n".join(batch)
