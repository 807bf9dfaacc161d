"""System messages in the middle of a conversation.

They are the operator's standing orders, so when a cut removes one, its text joins the system
prompt. Some clients send a new one on every turn, so only the newest few are carried.
"""

from proxy.core.conversation import Conversation
from proxy.core.plan import Plan

_SHARE = 0.1


def instruction_allowance(conversation: Conversation, target: int) -> int:
    """The room that a cut should leave for them."""
    return int(target * _SHARE) if "s" in conversation.roles[conversation.lead :] else 0


def carry_instructions(plan: Plan, target: int) -> Plan:
    conversation = plan.conversation
    room = instruction_allowance(conversation, target)
    if not room:
        return plan
    # Those directly before the question were written for it, and are protected with it.
    current = len(conversation.roles[: conversation.question].rstrip("s"))
    seen = {conversation[n].text for n in plan.kept if conversation.roles[n] == "s"}
    carried = []
    for index in reversed(plan.dropped):
        message = conversation[index]
        if message.role != "system" or message.text in seen:
            continue
        if (
            index >= current
            or (room := room - message.tokens - plan.insert_overhead("system")) >= 0
        ):
            seen.add(message.text)
            carried.append(index)
    for index in reversed(carried):
        reason = "a system message still applies after its turn is cut"
        text = conversation[index].text
        plan = plan.insert("system", "instruction", text, reason, covers=(index, index + 1))
    return plan
