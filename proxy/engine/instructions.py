"""System messages in the middle of a conversation.

They are the operator's standing orders, so when a cut removes one, its text joins the system
prompt. Some clients send a new one on every turn, so only the newest few are carried.
"""

from proxy.core.conversation import Conversation
from proxy.core.plan import Plan

_SHARES = (0.1, 0.25, 0.5)


def instruction_allowance(conversation: Conversation, target: int) -> int:
    """The room that a cut should leave for them: enough for the longest, in coarse steps."""
    if conversation.roles.find("s", conversation.lead) < 0:
        return 0
    later = conversation.messages[conversation.lead :]
    longest = max(message.tokens for message in later if message.role == "system") + 10
    return int(target * next((s for s in _SHARES if longest <= target * s), _SHARES[0]))


def carry_instructions(plan: Plan, target: int) -> Plan:
    conversation = plan.conversation
    room = instruction_allowance(conversation, target)
    if not room:
        return plan
    # Those directly before the question were written for it, and are protected with it.
    current = len(conversation.roles[: conversation.question].rstrip("s"))
    seen = {conversation[n].text for n in plan.kept if conversation.roles[n] == "s"}
    carried, lost = [], 0
    for index in reversed(plan.dropped):
        message = conversation[index]
        if message.role != "system" or message.text in seen:
            continue
        seen.add(message.text)
        cost = (message.tokens + plan.insert_overhead("system")) * (index < current)
        if cost <= room:
            room -= cost
            carried.append(index)
        else:
            lost += 1
    if lost:
        plan = plan.warn(f"system messages from dropped turns that no longer fit: {lost}")
    for index in reversed(carried):
        reason = "a system message still applies after its turn is cut"
        text = conversation[index].text
        plan = plan.insert("system", "instruction", text, reason, covers=(index, index + 1))
    return plan
