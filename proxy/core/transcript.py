"""A message written out in full, as people read it and as it is quoted."""

from proxy.core.conversation import Message


def full_text(message: Message) -> str:
    """A message's text, followed by its attachments and calls. Quotes' offsets hold in it."""
    lines = [message.text] if message.text else []
    lines += [f"({label})" for label in message.media]
    lines += [f"-> {call.name}({call.arguments})" for call in message.calls]
    return "\n".join(lines)
