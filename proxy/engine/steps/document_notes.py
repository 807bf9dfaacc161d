"""The `document_notes` step: a model's account of documents that are no longer sent whole."""

from dataclasses import dataclass
from itertools import accumulate

import msgspec

from proxy.core.plan import Need, Plan
from proxy.engine.quoting import quoted
from proxy.engine.scene import Scene
from proxy.engine.steps.summary import SummarisingStep
from proxy.text.sections import DOCUMENT_TOKENS
from proxy.text.tokens import clip

_INTRO = "A model's notes on documents from earlier in this conversation."
_MOST_DOCUMENTS = 3
_FRAMING = 30


class Notes(msgspec.Struct, frozen=True, array_like=True):
    levels: tuple[str, ...] = ()
    """One line, the key points, and a line for each section."""
    problem: str = ""


@dataclass(frozen=True, slots=True)
class NotesNeed(Need):
    """Met with `Notes`."""

    message: int
    cut: int
    model: str | None
    wait: float


class DocumentNotesStep(SummarisingStep):
    """Have a model describe the newest documents that were dropped or shortened."""

    name = "document_notes"
    needs_reserve = True

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation, whole = plan.conversation, set(plan.kept).difference(plan.replaced)
        documents = [
            at
            for at in range(conversation.question)
            if conversation[at].tokens >= DOCUMENT_TOKENS
            and conversation.roles[at] in "ut"
            and at not in whole
        ][-_MOST_DOCUMENTS:]
        # A fixed room, so that the level that is shown holds still from turn to turn.
        room = scene.share("history") // 3
        if not documents or plan.reserve_left < room:
            return plan

        texts = []
        for at in documents:
            key, cut = f"notes on {at}", plan.cuts[-1] if plan.cuts else 0
            notes = scene.supplied.get(key)
            if not isinstance(notes, Notes):
                plan = plan.needing(NotesNeed(key, at, cut, self.model, self.wait))
            elif notes.problem:
                plan = plan.warn(f"a document has no notes: {notes.problem}")
            else:
                texts.append(_fullest(notes, (room - _FRAMING) // len(documents), plan))
        if not any(texts):
            return plan
        text = quoted("notes", _INTRO, "\n\n".join(texts))
        return plan.insert("opening", "notes", text, f"a model's notes, in {room} tokens")


def _fullest(notes: Notes, room: int, plan: Plan) -> str:
    levels = accumulate(notes.levels, "{}\n{}".format)
    fitting = [text for text in levels if plan.tokenizer.count(text) <= room]
    return fitting[-1] if fitting else clip(notes.levels[0], room, plan.tokenizer)
