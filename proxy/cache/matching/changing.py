"""Questions whose answer changes by itself: those about the present, or the asker's own state.

Taking a question for one of these costs a model call, and overlooking one serves a stale answer.
So the patterns lean towards the first mistake.
"""

import re

from proxy.cache.matching.english import spelled_out
from proxy.cache.matching.normalise import plain_forms

_ANSWER_READ = 400


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w))+\??")
# "I paid yesterday" gives the background, and asks for nothing.
_STATEMENT = re.compile(r"(?:\w+, |and |but |so )?(?:i|we|my|our|it|there|the|an?|this)(?: \S+){2}")
_ASKING = re.compile(r"\?|\b(?:what|when|where|which|who|how|why|whether|status)\b")
# A way of doing something stays the same, whenever it is asked for and whoever's thing it is.
_METHOD = _any_of(
    r"\b(?:how|where) (?:to|(?:do|can|could|should|would) (?:i|we|one))\b",
    r"\bway to\b|\bwhat (?:do|can|should) i do\b|(?<!know )(?<!me )(?<!check )(?<!see )\bif\b",
    r"(?:如何|怎样|怎么样?)(?![样了还没不]|\W*$)|哪里?(?:可以|能)?[查看]|如果|^什么[是叫]",
)
_PRESENT = _any_of(
    # A time that is counted from now
    r"\b(?:now|today|tonight|tomorrow|yesterday|currently|current(?= )|latest|newest|nowadays)\b",
    r"\b(?:at (?:the moment|present)|so far|these days|(?:long|days|weeks|hours) (?:until|till))\b",
    r"\b(?:this|next|last) (?:morning|afternoon|evening|night|week|weekend|month|quarter|year)\b",
    r"\b(?:when|what time) (?:is|does) the next\b",
    r"现在|目前|当前|此刻|[今明昨][天日晚年]|最新|最近(?!的)|实时|[本这下上]个?(?:周|星期|月)",
    # The clock and the calendar
    r"\b(?:what (?:time|day|date|month|year)(?: of the \w+)?|how late) (?:is it|it is)\b",
    r"(?:^|\bthe )(?:time|date)(?: is| in .*| please)?$|几点了|星期几$|几号了",
    # What is going on
    r"^(?:is it|who is) \w{3,}ing (?:the|in|on)\b|^what is (?:going on|new$)",
    r"^(?:is it|who is|(?:is|are) the(?: \w+){1,2}) \w{3,}ing$",
    r"\b(?:yet|outside|eta|outage)$|^has (?:it|the \w+) (?:been )?\w+ed$",
    r"^(?:will it|is it going to) (?:rain|snow)\b|^is it \w+day$",
    r"\b(?:trending|happening|in stock|sold out|on call)\b",
    r"^(?:is|are) .* (?:down|up|online|offline|delayed|on time|busy)$",
    r"\bthe (?:weather|news|forecast|score|traffic)(?:$| (?:like|in|for|of|on|at|be)\b)",
    r"\b(?:stock|share) price|\bhow much is .* (?:stock|worth)$|\btrading at\b",
    r"天气|下[雨雪]吗|有货|股价|比分|了[吗没]有?$",
)
# The asker's own thing, or one that goes by a number: "my parcel", "order 48213".
_OWN = r"(?:(?:my|our)\b|[a-z]+ #?[a-z-]*\d{3})"
_OWN_STATE = _any_of(
    rf"\b(?:where|when|which|who|how \w+) (?:\w+ )?(?:is|are|has|have) {_OWN}",
    r"\bwhat (?:\w+ )?(?:is|are|was) (?:in |on )?(?:my|our)\b(?! (?:options|rights))",
    r"\b(?:where|what|whether|if) (?:my|our) (?:\w+ ){1,3}(?:is|are|has|have|was|\w+ed$)\b",
    rf"\b(?:when|how long|how soon) (?:will|does|until|before) {_OWN}|\bwhen will (?:i|we)\b",
    rf"^(?:is|are|has|have|did|was|were|will) {_OWN}|\b(?:have|did) you \w+ {_OWN}",
    r"^(?:(?:what|where|when|which|how)(?: \w+)? )?(?:have|did|am(?! i able| i allowed)) i\b",
    r"\bhow (?:much|many) .*\b(?:(?:do|did|have|am) (?:i|we)(?! need| have to)|left|in my)\b",
    rf"\b(?:status|progress|updates?|news|check) (?:of|on|about) {_OWN}|\bdo (?:i|we) have any\b",
    rf"(?:^|\byou |please )(?:show|list|check|track|tell|give) (?:me )?{_OWN}",
    r"^(?:what|which) \w+ (?:is|are) \w+ed to me$|^when (?:do|did) i get\b",
    r"^(?:\w+ ){1,2}status$|\b(?:my|our) (?:\w+ )?status\b|^(?:my|our) \w+$",
    r"\b(?:my|our|i) .*\b(?:still|yet)\b",
    r"到哪[里儿]?了|还(?:剩|有多|没|要多)|我.*(?:多少|几)|(?:状态|进度)$|帮我查|查(?:询|看|一下)?我的",
    r"我的.*(?:在哪|什么时候|何时|是什么|状态|进度|[呢没]$)",
)
_TELLS_THE_PRESENT = _any_of(
    r"\b(?:right now|at the moment|as of (?:now|today)|today is|today's)\b",
    r"\bit is (?:now |currently )?\d\d?:\d\d|\bthe current (?:\w+ ){1,5}is \W?\d",
    r"\b(?:is|are) currently\b|\b(?:minutes|miles|stops) away\b|\bis on (?:its|the) way\b",
    r"(?:^|[.!] |^yes, )your (?:\S+ ){1,2}(?:has been|has \w+ed|is (?:now|still|out for))\b",
    r"(?:^|[.!] )you (?:have|are using|owe) \W?\d|您的.{1,12}(?:已经?|正在)",
    # In any language, a short answer with an odd minute in it tells the time.
    r"^.{0,30}\b\d\d?[:h](?!00|15|30|45)\d\d\b.{0,20}$",
    r"现在是|今天是|截至(?:目前|今)|(?:当前|目前).{0,8}[是为]约?\d",
)


def changes_with_time(message: str) -> bool:
    sentences = (each.strip() for each in _SENTENCE.findall(_plain(message)))
    return any(_changes(each) for each in sentences if not _only_tells(each))


def tells_the_present(answer: str) -> bool:
    """Whether an answer shows what its question did not: "Bitcoin is at $61,000 right now"."""
    return _TELLS_THE_PRESENT.search(_plain(answer[:_ANSWER_READ])) is not None


def _plain(text: str) -> str:
    return spelled_out(plain_forms(text).lower())


def _only_tells(sentence: str) -> bool:
    return _STATEMENT.match(sentence) is not None and not _ASKING.search(sentence)


def _changes(sentence: str) -> bool:
    clauses = [clause.strip() for clause in sentence.rstrip("?").split(",")]
    asks_state = any(_PRESENT.search(each) or _OWN_STATE.search(each) for each in clauses)
    return asks_state and not _METHOD.search(sentence)
