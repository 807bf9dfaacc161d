"""How likely a sentence of the person's is to decide some later answer, whatever is asked."""

import re

from proxy.text.importance import importance, is_filler, is_question
from proxy.text.phrases import Phrases

ESSENTIAL = 1.0
"""From here up, a sentence stays in even the smallest room."""
WORDED_AS_ESSENTIAL = 1.2
"""The least score of an instruction for the rest of the chat, or of a danger to the person."""

NOTABLE = 0.65
"""About the least score of a stated preference, or of a decision with figures."""

_COMMAND_WORD = r"(?:always|never|only|do not|don'?t|stop|avoid) "
_COMMAND = rf"(?:^\W*|[,;:] |\b(?:please|and|but|you|to) ){_COMMAND_WORD}"
# Few sentences have such a word, and looking for it alone is far quicker.
_MAY_COMMAND = re.compile(_COMMAND_WORD)
_ORDER = re.compile(rf"{_COMMAND}\w")
# A command lasts if it is about what the model says or does, and is no mere "don't give up".
_LASTING_ORDER = re.compile(
    rf"{_COMMAND}(?:\w+ly )?(?:answer|repl|respon|us[ei]|includ|provid|give (?!up)|writ|show"
    r"|mention|explain|format|add|suggest|recommend|call|say|tell|list|start|end|keep|ask|put"
    r"|translat|speak|present|specif|highlight|confirm|cit[ei]|apolog|address|refer|send"
    r"|chang|edit|touch|run)"
)
_STANDING = Phrases(
    r"from (?:now|here) on|going forward|in future|call me"
    r"|(?:when|whenever|every time|each time) (?:i ask|i mention|you (?:answer|reply|write|give))"
    r"|(?:whole|entire|rest of (?:the|this|our)) (?:chat|conversation|session)"
    r"|(?:all|each|every|keep)(?: of)?(?: your| the)? (?:answer|repl[yi]|response)\w*"
    r"|(?:answer|reply|respond|speak|write to me)(?: \w+){0,2} in \w+[.!]?$",
    r"从现在起|从今|今后|一律|全程|叫我|(?:以后|接下来|始终|永远|每次|不要|不许|别).{0,12}(?:[回答说写用提])"
    r"|用.{1,4}回[答复]",
)
_CHINESE_ORDER = re.compile("必须|不要|不许|务必|都要")
_DANGER = Phrases(
    r"allerg|intoleran|diabet|pregnan|asthma|epilep|co?eliac|medicat|disab|wheelchair"
    r"|vegan|vegetarian|halal|kosher|can(?:'?t|not) (?:eat|drink)|don'?t (?:eat|drink)",
    "过敏|忌口|怀孕|糖尿病|哮喘|高血压|服用|吃素|素食|不能吃|不吃",
)
_OPENS_CORRECTION = re.compile(
    r"\W*(?:actually|no\b|wait|sorry|correction|scratch|instead|make (?:it|that))"
)
_CORRECTS = Phrases(
    r"(?:i meant|no longer|any ?more|instead|changed|moved|updated|now)\b",
    "其实|不对|改成|改为|更正|换成",
)
_ABOUT_SELF = Phrases(
    r"(?:my|our|i(?:'m|'ve| am| have| was| had)|(?:i|we) (?!want|need|wonder|think|should|can"
    r"|could|would|do\b|guess)\w+)\b",
    "我",
)
_PREFERS = Phrases(
    r"prefer|favou?rite|rather|(?:i|we) (?:like|love|hate|dislike)\b"
    r"(?! (?:th(?:e|is|at|ese|ose)|your|it|how)\b)",
    "喜欢|讨厌",
)
_FIGURE = re.compile(r"\d+")
_USUAL_BYTES = 120


def lasting(sentence: str) -> float:
    """From 0 for filler, through facts and decisions, to `WORDED_AS_ESSENTIAL` and above.

    Wording is known only in English and Chinese. In other languages, figures and brevity decide.
    """
    if is_filler(sentence):
        return 0.0
    lowered = sentence.lower().replace("’", "'")
    is_asked, is_personal = is_question(sentence), _ABOUT_SELF.are_in(lowered)
    is_order = _MAY_COMMAND.search(lowered) and _ORDER.search(lowered)
    is_standing = (is_order and _LASTING_ORDER.search(lowered)) or _STANDING.are_in(lowered)
    # A short statement costs little, and is seldom said for the sake of talking.
    brevity = _USUAL_BYTES / (_USUAL_BYTES + len(sentence.encode(errors="replace")))
    if (is_standing and not is_asked) or (is_personal and _DANGER.are_in(lowered)):
        return WORDED_AS_ESSENTIAL + brevity
    score = 0.25 * brevity + 0.15 * importance(sentence)
    score += 0.1 * min(len(_FIGURE.findall(sentence)), 2)
    marks = [
        (not is_asked, 0.08),
        (is_personal, 0.12),
        (is_personal and _PREFERS.are_in(lowered), 0.3),
        (is_order or _CHINESE_ORDER.search(lowered), 0.1),
        (_OPENS_CORRECTION.match(lowered) or _CORRECTS.are_in(lowered), 0.08),
    ]
    return min(score + sum(weight for is_there, weight in marks if is_there), ESSENTIAL - 0.01)
