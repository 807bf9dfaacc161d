"""A message's content, which every dialect gives as a string or as a list of parts."""

from itertools import count

import msgspec
from msgspec import Raw

from proxy.core.body import Item
from proxy.core.plan import SEAM, Edit
from proxy.dialects import wire
from proxy.dialects.pdfs import pdf_in

RenderedItem = tuple[int, Item]
"""An item of a rewritten request, after the index of the last message that it holds."""

CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_PICTURE_LABEL = "[An earlier picture, not shown here.]"


def text_of(part: object) -> str | None:
    text = part.get("text") if isinstance(part, dict) else part
    return text if isinstance(text, str) else None


def is_picture(part: object) -> bool:
    kind = part.get("type") if isinstance(part, dict) else None
    return kind in ("image", "image_url", "input_image") and not pdf_in(part)


def as_item(role: str, content: object) -> Raw:
    return wire.encode({"role": role, "content": content})


def edit_member(item: Item, name: str, edit: Edit, kind: str = "text") -> Raw:
    """Edit the content that an object holds under `name`."""
    members = wire.members(item)
    members[name] = edit_content(members.get(name, Raw(b"null")), edit, kind)
    return wire.encode(members)


def edit_content(content: Raw, edit: Edit, kind: str = "text") -> Raw:
    """Merge text in, as parts of type `kind`. Parts that are not text stay as they are."""
    before, texts, after, hides_pictures, opens_pdfs = edit
    if not wire.is_list(content):
        own = (msgspec.json.decode(content) or "",) if texts is None else texts
        return wire.encode(SEAM.join(filter(None, (before, *own, after))))
    parts: list[object] = [{"type": kind, "text": before + SEAM}] if before else []
    replacements = iter(texts or ())
    pdf_numbers = count()
    for part in wire.elements(content):
        old = msgspec.json.decode(part)
        if pdf_in(old):
            if next(pdf_numbers) not in opens_pdfs:
                parts.append(part)
            elif new := next(replacements):
                markers = {name: old[name] for name in CACHE_MARKERS if name in old}
                parts.append({"type": kind, "text": new, **markers})
        elif hides_pictures and is_picture(old):
            parts.append({"type": kind, "text": _PICTURE_LABEL})
        elif texts is None or text_of(old) is None:
            parts.append(part)
        elif new := next(replacements):
            parts.append({**wire.members(part), "text": new} if isinstance(old, dict) else new)
    if after:
        parts.append({"type": kind, "text": SEAM + after})
    return wire.encode(parts)
