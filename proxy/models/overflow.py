"""Reading an upstream's complaint that a request is too large.

Providers agree on no shape and no sentence. So an error is read for its subject, for a word of
excess, and for numbers, which are told apart by their neighbours and by what was sent.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from proxy.models.error_text import sentences_of
from proxy.models.figures import Figure, figures_in

_PAYLOAD_TOO_LARGE = 413
# No upstream counts less than this share of the proxy's estimate.
_LEAST_SHARE = 0.4
# A smaller number with no unit is more likely a status or a code than a count of bytes.
_SMALLEST_BARE_SIZE = 100_000
# The output limit's many names. They are replaced, so that their `max` is not read as a limit's.
_OUTPUT_FIELD = re.compile(r"\bmax (?:(?:new|output|completion) )?tokens\b(?! allowed)|num predict")
_OUTPUT = re.compile(r"output|completion|generat|输出|生成|回复")
_ASKED_FOR = re.compile(r"max\w* tokens (?:you |that you )?(?:requested|value)")
_INPUT = re.compile(
    r"\b(?:prompt|inputs?(?! should)|messages|conversation|history)\b|输入|提示词|消息|对话"
)
_WINDOW = re.compile(
    r"context.(?:len|window|size|limit|overflow|token)|(?:model|sequence|seq) len|\bn ctx"
    r"|(?:model'?s?|max\w*|available|the|token) (?:context|window)\b(?! deadline)|上下文"
)
_TOKENS = re.compile(r"tokens\b|token.(?:count|limit|len)|token ?[数长超总]|个 ?token|词元|令牌数")
_LENGTH = re.compile(r"\blong|length|shorten|too (?:large|big)|长")
_EXCESS = re.compile(
    r"too (?:long|large|big|many|high)|exceed|overflow|(?:long|larg|great|bigg)er than|more than"
    r"|less than|at most|up to|\b(?:max|maximum|limit|limited|only|range|between|over|above|beyond"
    r"|full|fit|reduce|shorten|capped)\b|[<>≤]|超[过出长限]|[过太][长大多]|最[大多长]|上限|范围"
)
_ALLOWANCE = re.compile(
    r"rate.?limit|(?:per|/|each|a) ?(?:min|minute|second|hour|day|month)\b|\b[tr]p[mdh]\b|quota"
    r"|daily|hourly|weekly|monthly|credit|billing|balance|afford|spend|throttl|concurren|\bwait"
    r"|again (?:later|in)|retry (?:later|after|in)|too many requests|usage limit|upgrade|memory"
    r"|频率|速率|频繁|限流|每分钟|每[日天月]|[今当]日|配额|额度|余额|并发|稍后"
)
# A rule for one field, such as the length of a name, which no cut would satisfy.
_ONE_FIELD = re.compile(r"\b(?:string|array|name|description|schema|url|stop|budget)\b")
_PICTURE = r"(?:image|picture|photo|media)"
_PICTURE_COUNT = re.compile(
    rf"(?:many|number of|\d)\W(?:\w+ )?{_PICTURE}|{_PICTURE}s?\W(?:count|per |limit)"
    r"|图[片像]的?[数个张过太]|\d ?张"
)
_ONE_FILE = re.compile(rf"{_PICTURE}|file|pdf|audio|图[片像]|文件")
_BYTES = re.compile(r"bytes|\d ?[kmg]i?b\b|字节")
_SUM = re.compile(rf"{_OUTPUT.pattern}|total|requested|总|共")
_BODY = re.compile(r"payload|\bbody|entity|request (?:size|is too|too)|content.length|请求体|报文")


class Size(NamedTuple):
    """A request that was sent, by the proxy's count."""

    tokens: int
    output: int = 0
    images: int = 0
    data: bytes = b""


class Overflow(NamedTuple):
    """As much as the error says."""

    of: Literal["window", "input", "output", "images", "bytes"]
    """What there was too much of. `window` stands for input and output together."""
    limit: int | None = None
    prompt: int | None = None
    """The size of the refused prompt in tokens, by the upstream's count."""


def read_overflow(error: bytes, sent: Size, status: int = 400) -> Overflow | None:
    """None for any other error, a rate limit or a quota among them."""
    sentences = [
        _OUTPUT_FIELD.sub("output tokens", each) for each in sentences_of(error, sent.data)
    ]
    text, figures = ". ".join(sentences), list(figures_in(sentences))
    if _ALLOWANCE.search(text) and not _WINDOW.search(text):
        return None
    compares_with_window = _WINDOW.search(text) and sum(each.is_tokens for each in figures) > 1
    if not (_EXCESS.search(text) or compares_with_window or status == _PAYLOAD_TOO_LARGE):
        return None
    is_of_tokens = _WINDOW.search(text) or _TOKENS.search(text)
    if _PICTURE_COUNT.search(text) and not is_of_tokens:
        return _of_images(figures, sent)
    is_of_body = _BODY.search(text) or (_BYTES.search(text) and not _ONE_FILE.search(text))
    if (is_of_body or status == _PAYLOAD_TOO_LARGE) and not is_of_tokens:
        return _of_bytes(figures, sent)
    # A count of characters may be given again without its unit.
    others = {figure.value for figure in figures if not figure.is_tokens}
    return _of_tokens(text, [figure for figure in figures if figure.value not in others], sent)


def _of_bytes(figures: Sequence[Figure], sent: Size) -> Overflow:
    sizes = (each.value for each in figures if each.is_bytes or each.value >= _SMALLEST_BARE_SIZE)
    below = [size for size in sizes if 0 < size < len(sent.data)]
    return Overflow("bytes", min(below, default=None))


def _of_images(figures: Sequence[Figure], sent: Size) -> Overflow | None:
    below = [figure for figure in figures if figure.value < sent.images and not figure.is_bytes]
    limit = max(below, key=lambda figure: figure.signs_of_limit).value if below else None
    # A model that takes no pictures is the wrong one to ask, and its caller should hear so.
    return Overflow("images", limit) if sent.images > 1 and limit != 0 else None


def _of_tokens(text: str, figures: Sequence[Figure], sent: Size) -> Overflow | None:
    limit = _limit_among(figures, sent)
    names_input, names_window = _INPUT.search(text), _WINDOW.search(text)
    is_of_window = limit and _WINDOW.search(limit.before + limit.after[:20])
    if not (names_input or is_of_window or "total" in text):
        names_output = _OUTPUT.search(text)
        if limit and limit.value < sent.output and (names_output or _ASKED_FOR.search(text)):
            return Overflow("output", limit.value)
        if names_output and not names_window:
            return None
    if not names_window:
        is_measured = _TOKENS.search(text) or (names_input and _LENGTH.search(text))
        if _ONE_FIELD.search(text) or not is_measured:
            return None
    # An odd number that stands alone, and counts nothing, is the error's code.
    if limit is None or (len(figures) == 1 and not limit.is_round and not _TOKENS.search(text)):
        return Overflow("window")
    others = [figure for figure in figures if figure.value not in (limit.value, sent.output)]
    is_input_cap = names_input and not (names_window or _SUM.search(text))
    prompt = _prompt_among(others, limit.value, sent)
    return Overflow("input" if is_input_cap else "window", limit.value, prompt)


def _limit_among(figures: Sequence[Figure], sent: Size) -> Figure | None:
    """The number with most signs of a limit. Of equals, the smallest: the others passed it."""

    def rank(figure: Figure) -> tuple[int, int]:
        is_echo = figure.value == sent.output
        return figure.signs_of_limit - is_echo, -figure.value

    unexplained = {figure.value for figure in figures} - {sent.output}
    if len(unexplained) == 2 and not any(figure.signs_of_limit for figure in figures):
        return next(figure for figure in figures if figure.value == min(unexplained))
    return max((figure for figure in figures if figure.signs_of_limit), key=rank, default=None)


def _prompt_among(figures: Sequence[Figure], limit: int, sent: Size) -> int | None:
    """The prompt's own size, which an error may give only as part of a sum with the output."""
    # vLLM stops counting one token past the limit.
    if not figures or any(figure.is_lower_bound for figure in figures):
        return None
    largest = max(figures, key=lambda figure: figure.value)
    whole, less_output = largest.value, largest.value - sent.output
    if any(figure.value == less_output for figure in figures):
        return less_output
    if whole + sent.output < limit:
        return None
    is_sum = _SUM.search(largest.before) and not largest.is_input and whole > limit
    return less_output if is_sum and less_output > sent.tokens * _LEAST_SHARE else whole
