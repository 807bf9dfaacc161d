"""The Chinese grammar that the cache knows."""

import re

from proxy.cache.matching.normalise import HAN, QUOTED

_TOKEN = re.compile(rf"[-+.]?\d+(?:[.,:/-]\d+)*|-*[^\W\d{HAN}]+(?:\.[a-zA-Z]+)*|\S")
# docs/cache.md shows each of these.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=..)(?:[啊呀哇哦啦]|(?<![毛花])呢)+(?=[,.?!]|$)", ""),
        (r"(?<![目真标])的(?![士确话是]|$)", ""),
        ("啥", "什么"),
        ("为何", "为什么"),
        ("哪儿|什么地方", "哪里"),
        ("(?<!现)在(?=哪)", ""),
        ("都?有哪些", "有什么"),
        ("[修更]改", "改"),
        # At the end of a clause, the words for "how" ask for an opinion.
        (r"(?:应该|该)?(?:怎么样|怎样|如何|怎么(?!样))(?:才能|才可以)?(?![,.?!]|$)", "怎么"),
        (r"(?:能不能|可不可以|能否|可否|是否可以)([^,.?]+?)吗?$", r"可以\1吗"),
        (r"^能(?![源量力耗效级])(?=.+吗$)", "可以"),
        (r"^什么(?:是|叫)([^,.?]+)$", r"\1是什么"),
        # What is acted on may stand first. With most verbs that could also be who acts.
        (r"^(\w{2,})怎么([改删买装换写])$", r"怎么\2\1"),
    )
]


def read(question: str) -> list[str]:
    """The characters of a plain question, in the one form that its rewordings share."""
    if not re.search(QUOTED, question):
        for pattern, replacement in _REWRITES:
            question = pattern.sub(replacement, question)
    return re.findall(f"{QUOTED}|{_TOKEN.pattern}", question)
