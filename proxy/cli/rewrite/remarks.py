"""Telling a model's own words, such as a refusal or "Here is the text:", from its work.

A text may itself apologise or announce something, so each sign counts only if the input lacks it.
"""

import re

_OPENING = 200
_LONGEST_REMARK = 200
_REFUSAL = re.compile(
    r"\b(?:I|we)(?: am|['’]m| are|['’]re)? (?:\w+ )?"
    r"(?:can['’]?t|cannot|can not|won['’]t|will not|unable to|not able to|must decline)"
    r"[^.!?\n]{0,40}\b(?:help|assist|comply|fulfil|provide|rewrit|translat|summar|request|content)"
    r"|\bas an? (?:AI|language model)\b"
    r"|^(?:(?:I['’]m|I am) (?:\w+ )?)?sorry\b|^I apologi[sz]e|^(?:很|非常)?抱歉|^对不起"
    r"|我(?:们)?(?:目前|暂时)?(?:无法|不能|無法|不便)[^。！？\n]{0,15}"
    r"(?:帮|幫|协助|協助|满足|提供|处理|回答|改写|翻译|请求|請求|内容)|作为一?个?(?:AI|人工智能|语言模型)",
    re.I,
)
_INABILITY = re.compile(
    r"\b(?:I|we)\b[^.!?\n]{0,20}(?:n['’]t|not\b|unable)|\bAI\b|sorry|apolog|regret|unfortunate"
    r"|我[^。！？\n]{0,10}[不无無没]|人工智能|抱歉|对不起|對不起|遗憾",
    re.I,
)
_THE_WORK = (
    r"(?:rewrit|reword|revis|translat|summar|shorten|condens|simplif|polish|edited|version|segment"
    r"|\btext\b|passage|改写|改寫|重写|润色|翻译|翻譯|译文|譯文|摘要|精简|缩写|版本|文本|内容)"
)
_ASSENT = r"(?:sure|certainly|of course|okay|ok|absolutely|好的|当然|没问题)"
_ANNOUNCEMENT = re.compile(
    rf"\W*(?:{_ASSENT}.{{0,20}}?)?"
    r"(?:here(?: is|['’]s| are)|below is|the following is|以下|下面|这是)"
    rf"[^.。:：\n]{{0,50}}{_THE_WORK}",
    re.I,
)
_POINTS_AHEAD = re.compile(r"\b(?:here|below|following|this is)\b|以下|下面|如下|这是|这里", re.I)
_LABEL = re.compile(rf"\W*(?:\w+ ){{0,2}}{_THE_WORK}\w*(?: \w+)?\W{{0,3}}[:：]", re.I)
_BARE_ASSENT = re.compile(rf"{_ASSENT}[^.!。！]{{0,30}}[.!。！]", re.I)
_COLON = re.compile(r"[:：](?!//|\d)")
_BLOCK_START = re.compile(r"#{1,6} |\|")
_SIGN_OFF = re.compile(
    r"\W*(?:(?:please )?let me know|(?:I )?hope (?:this|that) helps|would you like me|"
    r"if you(?:['’]d| would)? (?:like|want|need)\b.*\b(?:I can|let me know)"
    rf"|(?:note\W+)?I(?: have|['’]ve)? {_THE_WORK}"
    r"|希望.{0,20}(?:帮助|满足|符合)|(?:如果?|若).{0,30}(?:告诉我|告知))",
    re.I,
)
_TO_THE_READER = re.compile(r"\b(?:I|me|us|hope)\b|我|希望|告知", re.I)
# The tags that the `anchor` step puts around its sections.
_PROMPT_TAG = re.compile(r"</?(?:style|glossary|terms|summaries|progress)>")


def is_refusal(text: str, output: str, *, is_suspect: bool) -> bool:
    """`is_suspect` says that the output is much shorter or longer than its input."""
    if not _REFUSAL.search(output[:_OPENING]):
        return False
    if is_suspect:
        return not _REFUSAL.search(text[:_OPENING])
    return not _INABILITY.search(text[: 2 * _OPENING])


def remark_in(text: str, output: str) -> str:
    """The line that the model added before or after its work, or ""."""
    given, lines = _lines(text), _lines(output)
    if (tag := _PROMPT_TAG.search(output)) and tag[0] not in text:
        return tag[0]
    if _opens_with_remark(given, lines):
        return lines[0]
    return lines[-1] if _ends_with_remark(given, lines) else ""


def _ends_with_remark(given: list[str], lines: list[str]) -> bool:
    ending = given[-1][-_OPENING:]
    if len(lines) == 1 or not _SIGN_OFF.match(lines[-1]):
        return False
    is_extra = len(lines) > len(given) and not _SIGN_OFF.search(ending)
    return is_extra or not _TO_THE_READER.search(ending)


def _opens_with_remark(given: list[str], lines: list[str]) -> bool:
    first, opening = lines[0], given[0][:_OPENING]
    has_colon = bool(_COLON.search(opening))
    if _ANNOUNCEMENT.match(first):
        is_extra = len(lines) > len(given) and not _ANNOUNCEMENT.match(opening)
        if is_extra or not (_POINTS_AHEAD.search(opening) or _leads_in(opening)):
            return True
    if _LABEL.match(first) and not has_colon:
        return True
    # What follows is about a line of its own, above the whole of the work.
    if len(lines) == 1 or len(first) > _LONGEST_REMARK:
        return False
    if _BLOCK_START.match(opening) and _BLOCK_START.match(lines[1]):
        return not _BLOCK_START.match(first)
    if _BARE_ASSENT.fullmatch(first):
        return len(lines) > len(given)
    if not _leads_in(first) or _leads_in(opening):
        return False
    if _ANNOUNCEMENT.match(first) or _LABEL.match(first):
        return True
    return len(lines) > len(given) and lines[1][0].isalpha() and not has_colon


def _leads_in(line: str) -> bool:
    return len(line) <= _LONGEST_REMARK and line.rstrip("*_ ").endswith((":", "："))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip(" \t\u3000-")] or [text]
