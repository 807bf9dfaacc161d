"""How much a remark is likely to matter later, judged from its wording alone."""

import re

from proxy.text.phrases import Phrases

_DECISION = Phrases(
    r"(?:we|i|let'?s|they)(?:'ve|'ll|'re|'m| have| will| are| am| finally| just)* "
    r"(?:chose|chosen|choose|picked|selected|opted|agreed|settled|switch(?:ed|ing)?|stick(?:ing)?"
    r"|go(?:ing)? with|went with|us(?:e|ing))\b"
    r"|decid(?:e|ed)\b|decision\b|approved\b|confirmed\b|correction\b|from now on\b|changed? to\b",
    "决定|选择|选用|选定|采用|确定|敲定|定为|定了|改为|改成|改用|最终|同意|更正|就用|从现在起",
)
_CONSTRAINT = Phrases(
    r"(?:must(?:n't)?|never|always|required?|deadline|budget|at (?:most|least)|allergic"
    r"|no (?:more|later) than|do(?: not|n't) (?!know|think|worry)|cannot|not allowed|prefer"
    r"|remember|important|make sure|only use|keep in mind)\b",
    "必须|不能|不要|不得|不许|禁止|务必|一定要|只能|要求|截止|预算|不超过|至少|记住|过敏|偏好",
)
_OWN_FACT = Phrases(
    r"(?:my (?:\w+ ){1,3}(?:is|are)|our (?:\w+ ){1,3}(?:is|are)|i(?:'m| am) an?|i (?:live|work)"
    r"|call me)\b",
    r"我叫|我是|我住|我们?的[^，。]{1,8}是",
)
_CUES = ((0.7, _DECISION), (0.5, _CONSTRAINT), (0.3, _OWN_FACT))
# These look behind their first character, as a search finds a rare one quickly.
_FIGURE_OR_IDENTIFIER = re.compile(
    r"[\d_@/万千百元天周月年个]"
    r"(?:(?<=[\da-z]\d)|(?<=\w[_@/])\w|(?<=[一二两三四五六七八九十百][万千百元天周月年个]))"
)
_NAME = re.compile(r"[A-Z](?<=[a-z,] [A-Z])[a-zA-Z]")
_NAME_IN_CHINESE = re.compile(r"[\u4e00-\u9fff] ?[A-Za-z]{2}")
_FILLER = re.compile(
    r"(?:[\W_]|\b(?:ok(?:ay)?|k|h+m+|uh|huh|ah|oh|(?:ha)+|lol|yes|yeah|yep|no|nope|sure|right|fine"
    r"|cool|nice|great|good|sounds|thanks?|thx|you|got|it|i|see|noted|hi|hello|please|alright)\b"
    r"|[嗯哦噢啊呀哈呵嘿额呃好的吧了呢啦行对是不]|谢谢|收到|明白|知道|可以)*+"
)


def is_filler(text: str) -> bool:
    """Whether it says nothing on its own, as "ok" or "嗯嗯" do."""
    return len(text) <= 60 and _FILLER.fullmatch(text.lower()) is not None


def is_question(text: str) -> bool:
    return text.rstrip(" \n*_\"'”）)").endswith(("?", "？", "吗", "么"))


def importance(text: str) -> float:
    """From 0 for filler to 1 for a decision or constraint that names its subject."""
    if is_filler(text):
        return 0.0
    lowered = text.lower().replace("’", "'")
    weights = [weight for weight, cue in _CUES if cue.are_in(lowered)]
    if _FIGURE_OR_IDENTIFIER.search(lowered):
        weights.append(0.2)
    score = 0.1 + sum(weights)
    if _NAME.search(text) or (not text.isascii() and _NAME_IN_CHINESE.search(text)):
        score += 0.1
    # Asking which to choose settles nothing.
    return min(score, 1.0) * (0.25 if is_question(text) else 1.0)
