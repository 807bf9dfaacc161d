"""The form of a message: what its text alone tells of who wrote it. See `core/voices.py`."""

import re
from collections.abc import Iterator, Sequence

from proxy.core.conversation import Block, Role, ToolCall, own_words

# What only a name can tell. Tags are matched in lower case.
_PERSONS_TAG = re.compile(r"task|(?:user[_-]?)(?:\w+)|query|question|request|feedback|answer")
_NOT_THE_PERSON = re.compile(r"user[_-]?(?:info|rules|instructions|context|profile|settings)")
_CLIENTS_TAG = re.compile(r"reminder|environment|system|status|notif|command|context|^think")
_ASKS_THE_PERSON = re.compile(
    r"(?i)^(?:ask|question)$|(?:ask|request|prompt|wait).{0,8}(?:user|question|input)|clarif|human"
)
_ADDRESS = re.compile(r"(?i)\b(?:you|your|shall I|should I)\b|[你您]")

_OPENING_TAG = re.compile(r"(?:^|(?<=>))[ \t]*<([A-Za-z][\w-]{1,40})(?: [^<>\n]{0,200})?>", re.M)
_BRACKETED = re.compile(r"\s*(?:\[[^\[\]]{8,}\]|【[^【】]{4,}】)\s*")
_REASONING = re.compile(r"\s*<(think|thinking|reasoning|thought|details(?= type=.reasoning))\b")
_HEADING_OR_BLANK = re.compile(r"\s*(?:#[^\n]*\s*)*")
_OUTPUT_LABEL = re.compile(
    r"\W{0,3}(?:observation|(?:tool|execution|function|command)[ _](?:result|response|output)"
    r"|output>|returncode>|exit code|观察|(?:执行|工具)结果)|\[[^\]\n]{1,200}\] result:",
    re.IGNORECASE,
)
_ACTION_LINE = re.compile(r"Action(?: Input)?:|.*</\w+>$")
_NAMED_FILE = re.compile(r"^[\w./\\ -]{1,200}(?:\.\w{1,10}|file)\r?\n`{3,}", re.M)
_ACKNOWLEDGEMENT = re.compile(
    r"(?i)(?:ok(?:ay)?|got it|understood|noted|received)\b|好的|收到|明白"
)
_LONGEST_ACKNOWLEDGEMENT = 120
# A line of a person's prose opens on a word or a list mark, and has no symbols of code.
_PROSE_LINE = re.compile(r"(?:[-*•] |\d\d?[.)] |#+ )?[^\W\d_][^={}()\[\]<>|/\\_\t]*(?:\(.*\).?)?$")
_FEWEST_OUTPUT_LINES, _FEWEST_LISTED_LINES = 4, 20
_EDGE = 2000


def form_of(
    role: Role, parts: Sequence[str], calls: Sequence[ToolCall]
) -> tuple[str, tuple[Block, ...]]:
    """A message's form, and the blocks in its text that are not its speaker's own words."""
    text = "\n".join(parts)
    if role == "assistant":
        return _answer_form(text, calls), _reasoning_in(text)
    if role == "tool":
        tags = _OPENING_TAG.finditer(text, 0, 200) if len(text) < _EDGE and "<" in text else ()
        return ("h" if any(_is_persons(tag[1].lower()) for tag in tags) else "t"), ()
    blocks = tuple(_blocks_in(parts)) if "<" in text or text[:1] in "[【" else ()
    own = own_words(text, blocks)
    is_wrapped = bool(blocks) and _HEADING_OR_BLANK.fullmatch(own) is not None
    is_clients = is_wrapped and any(block.is_clients for block in blocks)
    if role == "system":
        return ("r" if is_clients and text.lstrip().startswith("<") else "s"), ()
    if _OUTPUT_LABEL.match(text):
        return "o", blocks
    if blocks:
        return ("n" if is_clients else "g" if is_wrapped else "b"), blocks
    if "```" in text and _NAMED_FILE.search(text):
        return "f", ()
    return _plain_form(text), ()


def _blocks_in(parts: Sequence[str]) -> Iterator[Block]:
    offset = 0
    for part in parts:
        if _BRACKETED.fullmatch(part):
            yield Block(offset, offset + len(part), "", is_clients=True, is_apart=True)
        for start, stop, tag in _tagged(part):
            is_apart = len(parts) > 1 and not part[:start].strip() and not part[stop:].strip()
            is_clients = _CLIENTS_TAG.search(tag) is not None
            yield Block(offset + start, offset + stop, tag, is_clients, is_apart)
        offset += len(part) + 1


def _tagged(text: str) -> Iterator[tuple[int, int, str]]:
    """Each outermost element that opens a line, but for those that hold the person's words."""
    if _BRACKETED.fullmatch(text):
        return
    at, unclosed = 0, set[str]()
    while (opening := _OPENING_TAG.search(text, at)) and len(unclosed) < 20:
        at, name = opening.end(), opening[1]
        closing = -1 if name in unclosed else text.find(f"</{name}>", at)
        if closing < 0:
            unclosed.add(name)
            continue
        at = closing + len(name) + 3
        if not _is_persons(name.lower()):
            yield opening.start(), at, name.lower()


def _is_persons(tag: str) -> bool:
    return bool(_PERSONS_TAG.fullmatch(tag)) and not _NOT_THE_PERSON.match(tag)


def _reasoning_in(text: str) -> tuple[Block, ...]:
    """The reasoning that opens an answer. Some servers leave out its opening tag."""
    opening = _REASONING.match(text)
    tag = opening[1] if opening else "think"
    closing = text.find(f"</{tag}>")
    if closing < 0:
        return (Block(0, len(text), tag),) if opening else ()
    is_quoted = not opening and f"<{tag}>" in text[:closing]
    return () if is_quoted else (Block(0, closing + len(tag) + 3, tag),)


def _answer_form(text: str, calls: Sequence[ToolCall]) -> str:
    if calls:
        return "q" if len(calls) == 1 and _asks_the_person(calls[0]) else "a"
    last_line = text[-_EDGE:].rstrip().rpartition("\n")[2]
    if last_line.endswith(("```", "}")) or _ACTION_LINE.match(last_line):
        return "c"
    is_short = len(text) <= _LONGEST_ACKNOWLEDGEMENT
    return "k" if is_short and _ACKNOWLEDGEMENT.match(text) and "?" not in text else "a"


def _asks_the_person(call: ToolCall) -> bool:
    if _ASKS_THE_PERSON.search(call.name):
        return True
    # A search may take a question too, but offers no choices and has no word for the person.
    arguments = call.arguments[:_EDGE]
    return '"question' in arguments and bool(_ADDRESS.search(arguments) or '"options"' in arguments)


def _plain_form(text: str) -> str:
    """Output is mostly lines that are no prose. A listing is such lines, with words at one end."""
    if text.count("\n") < _FEWEST_OUTPUT_LINES - 1:
        return "u"
    lines = [line for line in text[:_EDGE].splitlines() if line.strip()]
    prose = sum(bool(_PROSE_LINE.match(line)) for line in lines)
    if len(lines) < _FEWEST_OUTPUT_LINES or 2 * prose >= len(lines):
        return "u"
    ends = lines[0], text[-_EDGE:].rstrip().rpartition("\n")[2]
    if not any(_is_sentence(line.strip()) for line in ends):
        return "x"
    return "f" if len(lines) >= _FEWEST_LISTED_LINES else "u"


def _is_sentence(line: str) -> bool:
    """A line that ends in a colon only introduces what follows."""
    if line.endswith(("?", "？", "。")):
        return True
    is_prose = _PROSE_LINE.match(line) is not None and ":" not in line and "：" not in line
    return is_prose and (len(line.split()) >= 3 or not line.isascii())
