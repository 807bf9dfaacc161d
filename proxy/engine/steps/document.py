"""The `document` step: fit a document in the newest message, keeping its instruction whole."""

from proxy.core.options import Share
from proxy.core.plan import Plan
from proxy.engine.cuts.carried import carried_past
from proxy.engine.materials import room_wanted
from proxy.engine.pdfs import fit_pdfs
from proxy.engine.room import filling_mark, fixed_tokens, history_room, uses_tools
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_MOST_FOR_A_LOOP = 8000


class DocumentStep(Step):
    """When the newest user message cannot fit, keep its instruction and the passages it needs.

    PDFs that do not fit are read as text first.
    """

    name = "document"

    starts_at: Share = 0.8
    """The message is whole as long as it fits in this share of the model's window, or the cap."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation, question = plan.conversation, plan.conversation.question
        if "u" not in conversation.voices:
            return plan
        mark = filling_mark(plan, scene, self.starts_at)
        room = mark - fixed_tokens(plan)
        room -= carried_past(plan, question, history_room(plan, scene.limits)).tokens
        # What this step decides must not change as a tool loop grows, so its room is set aside.
        if uses_tools(conversation):
            room -= min(scene.share("history"), room // 3, _MOST_FOR_A_LOOP)
        plan = fit_pdfs(plan, scene.limits, mark, room)
        conversation = plan.conversation
        if plan.size(question) <= room:
            return plan
        overhead = conversation[question].overhead
        if overhead >= room:
            # Its files pass the mark whatever becomes of its text, so only the hard limit counts.
            room += overhead
            if scene.limits.hard is not None:
                room = min(room, scene.limits.hard - fixed_tokens(plan))
            if plan.size(question) <= room:
                return plan
        from proxy.engine.documents import focus_document

        # Twice what there is, as `allocate` gives history only half of the room that is left.
        history = min(2 * conversation.size(conversation.lead, question) + 20, room // 4)
        room -= history + min(room_wanted(scene), room // 4) + overhead
        plan = focus_document(plan, question, None, room, scene)
        if question not in plan.replaced:
            return plan
        return plan.warn(
            f"the newest message ({conversation[question].tokens} tokens) was shortened to its "
            "instruction and excerpts of its document"
        )
