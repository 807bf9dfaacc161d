"""The words of a text, in the form in which two texts are matched."""

import re
import threading
import unicodedata
from collections.abc import Sequence

import Stemmer

# Han, kana, hangul and Thai: scripts with no spaces between words, or with endings joined on.
_UNSPACED = "\u0e01-\u0e5b\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_SPACED_WORD = re.compile(rf"[^\W_{_UNSPACED}]+")
_ASCII_BREAKS = {code: " " for code in range(128) if not chr(code).isalnum()}

_FUNCTION_WORDS = """
    a about after again all also am an and any are as at be because been before being between both
    but by can could d did didn do does doesn doing don during each for from had has have having he
    her here hers herself him himself his how i if in into is isn it its itself just ll m me more
    most my myself no nor not of off on once only or other our ours out over re s same she should so
    some such t than that the their theirs them then there these they this those through to too
    until up us ve very was wasn we were what when where which while who whom whose why will with
    would you your yours yourself
    的 了 是 在 和 与 也 就 都 而 及 吗 呢 吧 啊 我 你 他 她 它 们 这 那 哪 什 么 谁 个
    什么 怎么 哪个 哪些 哪里 多少 如何 为什 是什 我们 你们 他们 这个 那个 一个
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def words(text: str) -> list[str]:
    """Lower-case words. A script without spaces gives its characters and each pair of them."""
    if text.isascii():
        return text.lower().translate(_ASCII_BREAKS).split()
    text = unicodedata.normalize("NFKC", text).casefold()
    found = _SPACED_WORD.findall(text)
    for run in _UNSPACED_RUN.findall(text):
        found += run
        found += map(str.__add__, run, run[1:])
    return found


def stems(plain: Sequence[str]) -> list[str]:
    with _stemming:
        return list(_stemmer.stemWords(plain))


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning."""
    return stems([word for word in words(text) if word not in STOP_WORDS])
