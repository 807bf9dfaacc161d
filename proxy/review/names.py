"""Names and figures: what an answer has to copy from its prompt, as it cannot guess them."""

import re

from proxy.retrieval.terms import STOP_WORDS

_NAME = re.compile(
    r"""
    # A code, path or figure.
    (?<![A-Za-z0-9_])(?=[A-Za-z_./@-]{0,40}[0-9_]|[A-Za-z]{0,40}[a-z][A-Z]|[A-Z]{2})
        [A-Za-z0-9_]{1,60}(?:[-./:@][A-Za-z0-9_]{1,60}|,\d{3}){0,12}
    # A capitalised word that does not open a sentence.
    | (?:(?<=[a-z,;*\u4e00-\u9fff][ ])|(?<=[\u4e00-\u9fff"(*]))[A-Z][a-z]{2,40}(?![A-Za-z0-9_])
    # In Chinese: a quantity, a title in brackets, a person, a place.
    | [一二两三四五六七八九十百千万]{1,8}[百千万亿元天周月年岁号人件]
    | (?<=[《「“])[\u4e00-\u9fff]{2,12}(?=[》」”])
    | [\u4e00-\u9fff](?:先生|女士|经理|老师|医生)
    | [\u4e00-\u9fff]{2}(?:市|省|县|公司|大学|医院|酒店|机场)
    """,
    re.VERBOSE,
)
_MOST_NAMES = 200


def names_in(answer: str) -> list[str]:
    found = dict.fromkeys(_NAME.findall(answer.replace("\\n", "\n")))
    return [n for n in found if len(n) > 1 and n.lower() not in STOP_WORDS][:_MOST_NAMES]


def mentions(text: str, name: str) -> bool:
    """`12` is not mentioned by `2012`."""
    at = text.find(name)
    if not name.isascii():
        return at >= 0
    while at >= 0:
        edges = text[max(at - 1, 0) : at] + text[at + len(name) : at + len(name) + 1]
        if not any(edge.isascii() and edge.isalnum() for edge in edges):
            return True
        at = text.find(name, at + 1)
    return False
