"""How much a remark is likely to matter later, judged from its wording alone."""

import re

_CUES = {
    # A decision or a correction.
    0.7: r"\b(?:we|i|let'?s|they)(?:'ve|'ll|'re|'m| have| will| are| am| finally| just)* "
    r"(?:chose|chosen|choose|picked|selected|opted|agreed|settled|switch(?:ed|ing)?|stick(?:ing)?"
    r"|go(?:ing)? with|went with|us(?:e|ing))\b"
    r"|\b(?:decid(?:e|ed)|decision|approved|confirmed|correction|from now on|changed? to)\b"
    r"|决定|选择|选用|选定|采用|确定|敲定|定为|定了|改为|改成|改用|最终|同意|更正|就用|从现在起",
    # A constraint or a preference.
    0.5: r"\b(?:must(?:n't)?|never|always|required?|deadline|budget|at (?:most|least)|allergic"
    r"|no (?:more|later) than|(?:do not|don't) (?!know|think|worry)|cannot|not allowed|prefer"
    r"|remember|important|make sure|only use|keep in mind)\b"
    r"|必须|不能|不要|不得|不许|禁止|务必|一定要|只能|要求|截止|预算|不超过|至少|记住|过敏|偏好",
    # A fact about the speaker.
    0.3: r"\b(?:(?:my|our) (?:\w+ ){1,3}(?:is|are)|i(?:'m| am) an?|i (?:live|work)|call me)\b"
    r"|我叫|我是|我住|我们?的[^，。]{1,8}是",
    # A figure or an identifier.
    0.2: r"\d\d|\w[_@/]\w|[a-z]\d|[一二两三四五六七八九十百][万千百元天周月年个]",
}
_PATTERNS = [(weight, re.compile(pattern)) for weight, pattern in _CUES.items()]
_NAME = re.compile(r"[a-z,] [A-Z][a-zA-Z]|[\u4e00-\u9fff] ?[A-Za-z]{2}")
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
    score = 0.1 + sum(weight for weight, pattern in _PATTERNS if pattern.search(lowered))
    score += 0.1 * bool(_NAME.search(text))
    # Asking which to choose settles nothing.
    return min(score, 1.0) * (0.25 if is_question(text) else 1.0)
