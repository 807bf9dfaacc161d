"""Finding the names and terms that a text keeps using."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from proxy.retrieval.terms import STOP_WORDS
from proxy.text.tokens import O200K

_MOST_READ = 300_000
_CAPITALISED = re.compile(r"(?<![A-Za-z'’-])[A-Z][\w-]+(?: (?:of (?:the )?)?[A-Z][\w-]+){0,3}")
_TITLE = re.compile(r"《([^\W\d]{2,12})》")
_QUOTED = re.compile(r"[「『]([^\W\d]{2,12})[」』]")
_HAN = re.compile("[\u4e00-\u9fff]+")
_PARTICLES = re.compile(
    "[的了是在与也就都而及吗呢吧啊我你他她它们这那哪什么个有被把着不或为其将并从于次还些几]"
)
# Parts of speech, as jieba's dictionary tags them.
_PROPER_NOUNS = ("nr", "nrt", "nrfg", "ns", "nt", "nz")
_FUNCTION_WORDS = ("c", "d", "e", "p", "r", "u", "y")


def recurring_terms(text: str, most: int) -> list[str]:
    """The most frequent first."""
    text = text[:_MOST_READ]
    counts: Counter[str] = Counter([*_names(text), *_TITLE.findall(text)])
    for word, count in (Counter(_QUOTED.findall(text)) | _han_words(text)).items():
        if not _is_everyday(word):
            counts[word] = max(counts[word], count)
    return [term for term, count in counts.most_common(most) if count > 1]


def _names(text: str) -> Iterator[str]:
    """Capitalised phrases, but for ordinary words that open a sentence."""
    text = _HAN.sub(" ; ", text)
    ordinary = {word for word in re.findall(r"\w+", text) if word.islower()} | STOP_WORDS
    inner = set(re.findall(r"(?<=[a-z,;] )[A-Z][\w-]+", text))
    for found in _CAPITALISED.findall(text):
        words = found[:80].split()
        while words and (
            words[0].lower() in STOP_WORDS
            or (words[0].istitle() and words[0] not in inner and words[0].lower() in ordinary)
        ):
            del words[0]
        if len(words) > 1 or (words and words[0] in inner and words[0].lower() not in ordinary):
            yield " ".join(words)


def _is_everyday(phrase: str) -> bool:
    """Whether it is ordinary Chinese, and not a name or a word that the text has coined."""
    # The dictionary tags some common words as names, but those are common enough to be a token.
    if O200K.count(phrase) <= len(phrase) // 2:
        return True
    import rjieba

    words = rjieba.tag(phrase, False)
    if len(words) == 1:
        return words[0][1] not in _PROPER_NOUNS
    # A name or a coined word falls apart into nouns and single characters.
    return any(
        tag.startswith(_FUNCTION_WORDS) or (len(word) > 1 and not tag.startswith(("n", "b", "j")))
        for word, tag in words
    )


def _han_words(text: str) -> Counter[str]:
    """Runs of characters that hold together, among varied neighbours."""
    runs = _HAN.findall(_PARTICLES.sub(" ", text))
    counts = Counter(
        run[at : at + size]
        for run in runs
        for size in range(1, 8)
        for at in range(len(run) - size + 1)
    )
    inside: dict[str, int] = defaultdict(int)
    for gram, count in counts.items():
        for part in (gram[1:], gram[:-1]) if count > 1 else ():
            inside[part] = max(inside[part], count)
    return Counter(
        {
            gram: count
            for gram, count in counts.items()
            if count > 2
            and 1 < len(gram) < 7
            and inside[gram] < 0.7 * count
            and (len(gram) > 2 or count >= 0.2 * max(counts[gram[0]], counts[gram[1]]))
            and all(
                count >= 0.5 * min(counts[gram[:at]], counts[gram[at:]])
                for at in range(1, len(gram))
            )
        }
    )
