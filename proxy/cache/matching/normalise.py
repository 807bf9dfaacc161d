"""Taking out of a question what cannot change its answer: case, spacing and politeness."""

import re
import unicodedata

LONGEST_QUESTION = 300
"""A longer input is a document or a filled template, in which every character may count."""

HAN = "\u3400-\u9fff"
QUOTED = r"""`[^`]*`|"[^"]*"|(?<![\w'])'[^']+'(?!\w)|「[^」]*」"""

# NFKC would also turn 2³ into 23.
_PLAIN_FORMS = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | dict(zip("\u3000\xa0‘’“”。、", "  ''\"\".,", strict=True))
)
_REWORKING = (
    r"\b(?:translat|re-?writ|rephras|paraphras|reword|proof-?read|transcri|copy-?edit)"
    r"|\b(?:correct|fix|edit|polish|improve|reverse|repeat|encode|hash)"
    r" (?:this|the following|(?:\S+ ){0,2}(?:text|input|message|grammar|spelling|sentence))"
    r"|\b(?:convert|turn|put|render)\b[^.]{0,60}\binto "
    r"(?:English|Chinese|French|German|Spanish|Japanese)"
    r"|翻译|译成|[转翻]换?成.{0,3}[文语]|改写|润色|校对|纠错|复述"
)
_ORDERS_REWORKING = re.compile(_REWORKING, re.IGNORECASE)
_ABOUT_ITS_WORDS = re.compile(
    rf"{_REWORKING}|\b(?:spell|punctuat|capitali[sz]|pronounc|rhym|anagram|palindrom|grammatical"
    r"|(?:upper|lower|title|camel|snake)[ -]?case|typos?\b|verbatim|base64|regex|sentiment"
    r"|(?:the|this) (?:word|string|sentence|phrase)\b|(?:do you|do i|to) say\b|what does \w\w? do\b"
    r"|(?:many|count(?: the)?) (?:words|letters|characters))|^(?:say|repeat|echo|print|type)\b"
    r"|错别字|病句|语法|标点|造句|几个字|多少个?字|大小写|拼音|笔画|[英日法德韩俄中][语文]怎么[说写]",
    re.IGNORECASE,
)
_OPENING = re.compile(
    r"^(?:(?:hi|hello|hey|good (?:morning|afternoon|evening)|excuse me|quick question)(?: there)?"
    r"(?: ?[,.!:]+ ?(?!world)| (?=(?:how|what|where|when|why|which|who|can|could|please|i) ))"
    r"|(?:please|pls|plz|kindly),? "
    r"|(?:你好|您好|哈喽|嗨|不好意思|打扰一下|大家好)(?:[,.!~]+|(?=请问))"
    r"|(?:我?想|麻烦)?(?:请问|请教|咨询(?=一下)|问(?=一?下[^午周个]))"
    r"(?:一?下(?![午周个载单雨面]))?[,:]?)+"
)
_CLOSING = re.compile(
    r"(?:(?:[,.!?] ?(?:thanks|thank you|thx|many thanks)(?: a lot| so much| very much| in advance)?"
    r"|(?:[,.!?] ?|(?<! to) )(?:please|pls|plz)|[,.!?](?:谢谢[你您了啦]?|多谢|感谢))[.!?]*){1,2}$"
)
# After a digit "!" is a factorial, and after a space a dot may be a directory.
_END_MARKS = re.compile(r"(?:(?<![\d ])[.!?,~…]|(?<=\d)[.?]| \?)[.!?,~…]*$|(?<=[a-z]{2}) !+$")
_SPACE_BY_HAN = re.compile(rf"(?<=[{HAN}]) | (?=[{HAN}])|(?<=[{HAN}][,.!?]) ")
_PIECE = re.compile(rf"{QUOTED}|[^\s{HAN},?!]+")
_CASE_MATTERS = re.compile(
    r"""^[`"'「]|^-|[_/\\=%$@<{\[]|\w\(|^[a-z]{2,}[A-Z]"""  # quotations and code
    r"|[a-z]\.[A-Za-z]|^[A-Z]\.[a-z]{2}"  # file names
    r"|^(?=.*\d)(?=.*[a-z]).+[A-Z]"  # identifiers
    r"|^[\d.]*(?:[kKMGT]b(?:ps)?|M(?:[WVAJLgm]|Wh|Hz|Pa)|[KMGT]B(?=ps))\W*$|^[\d.]+M\W*$"  # units
    r"|^(?:US|IT|WHO|OR|AND|NOT|IN|ON|AS|IS|CAN|ME|DO|SO|AT|[B-HJ-Z](?![+#]))\W*$"  # abbreviations
)


def orders_reworking(instruction: str) -> bool:
    """Whether it makes later messages into material, to be translated, say, and not answered."""
    return _ORDERS_REWORKING.search(instruction) is not None


def normalise(question: str) -> str | None:
    """The question's plain form, or None if it must be matched character for character."""
    text = question.strip()
    if len(text) > LONGEST_QUESTION or len(text.splitlines()) != 1 or _ABOUT_ITS_WORDS.search(text):
        return None
    text = plain_forms(text)
    text = re.sub(rf"({QUOTED})|\s+", lambda found: found[1] or " ", text)
    text = text.lower() if _is_shouted(text) else _PIECE.sub(_fold_case, text)
    if not re.search(QUOTED, text):
        text = _SPACE_BY_HAN.sub("", text)
    bare = _END_MARKS.sub("", _CLOSING.sub("", _OPENING.sub("", text))).strip()
    # A greeting alone is the whole message.
    return bare or _END_MARKS.sub("", text) or text


def plain_forms(text: str) -> str:
    """Without full-width forms and typographer's marks."""
    return unicodedata.normalize("NFC", text).translate(_PLAIN_FORMS)


def _is_shouted(text: str) -> bool:
    return (
        text.isupper() and re.fullmatch(r"(?:[A-Z0-9',.?!]+ ){2,}[A-Z0-9',.?!]+", text) is not None
    )


def _fold_case(found: re.Match[str]) -> str:
    piece = found[0]
    is_label = piece.rstrip(".") == "A" and re.search(r"\w $", found.string[: found.start()])
    return piece if is_label or _CASE_MATTERS.search(piece) else piece.lower()
