"""Why two questions that are made of the same terms may still ask different things."""

from collections.abc import Sequence

from proxy.cache.matching.order import Pairs, aligned
from proxy.cache.matching.terms import QuestionTerm, meanings, without

WORD_ORDER = "word order"

_ALIKE_ROLES = [
    {"in", "at"},
    {"in", "during"},
    {"of", "about"},
    {"on", "about"},
    {"through", "with"},
    {"to", "into"},
]
# More are alike in some kinds of question: "how to pay by card", "the best hotel of Rome".
_ALIKE_BESIDE = {
    "how": [{"in", "on_"}, {"by", "with"}, {"by", "through"}],
    "whi": [{"in", "on_"}],
    "can": [{"in", "on_"}],
    "best": [{"in", "of"}],
}
_OPTIONAL_ROLES = {"in", "at", "of"}
_BEFORE_VERB = {"to", "i", "you", "we", "they", "people", "that", "can", "MAY", "should", "not"}
# With fewer terms than this, nothing else in a question settles what a small word means.
_FEW_TERMS = 3
_SLIGHT_FILLERS = {"quality", "stress", "modal", "amount", "owner"}
_ASKING = {"how", "what", "whi", "where", "when", "can", "WHETHER", "PRICE", "ACTION", "OPINION"}


def objection(first: Sequence[QuestionTerm], second: Sequence[QuestionTerm]) -> str | None:
    """What keeps the two apart, or None if nothing does."""
    one, other = essentials(first), essentials(second)
    if sorted(meanings(one)) != sorted(meanings(other)):
        return "different words"
    is_short = len(one) < _FEW_TERMS
    if not _fillers_agree(first, second) or (is_short and _weight(first) != _weight(second)):
        return "a replaced word"
    pairs = aligned(one, other)
    if pairs is None:
        return WORD_ORDER
    words = set(meanings(one))
    if not all(_same_role(this, that, words) for this, that in pairs):
        return "prepositions"
    if not _same_tense(first, second, pairs):
        return "tense"
    # In an order, "the file" is not "the files". After "who", an ending is part of a name.
    endings_count = is_short or not _ASKING & words
    if not all(_same_word(this, that, endings_count) for this, that in pairs):
        return "endings"
    return None


def essentials(terms: Sequence[QuestionTerm]) -> list[QuestionTerm]:
    """The terms that a rewording must keep."""
    kept, role = without(terms, lambda term: term.filler)
    return [*kept, QuestionTerm(role)] if role else kept


def _weight(terms: Sequence[QuestionTerm]) -> int:
    return sum(term.filler not in _SLIGHT_FILLERS for term in terms)


def _fillers_agree(first: Sequence[QuestionTerm], second: Sequence[QuestionTerm]) -> bool:
    """Of each kind of filler, one question may only leave out some that the other has."""
    for kind in {term.filler for term in (*first, *second)} - {""}:
        fewer, more = sorted((_fillers(first, kind), _fillers(second, kind)), key=len)
        rest = iter(more)
        if not all(filler in rest for filler in fewer):
            return False
    return True


def _fillers(terms: Sequence[QuestionTerm], kind: str) -> list[tuple[str, ...]]:
    """A quality or a subject comes with the word that it belongs to, and a verb with its tense."""
    return [
        (term.meaning, *meanings(essentials(terms[n:])[:1]))
        if kind in ("quality", "subject")
        else (term.meaning, "past" if term.form == "past" else "")
        for n, term in enumerate(terms)
        if term.filler == kind
    ]


def _same_role(one: QuestionTerm, other: QuestionTerm, words: set[str]) -> bool:
    # "on_" is the "on" before a name, as english.toml marks it.
    roles = {one.role.rstrip("_"), other.role.rstrip("_")}
    if len(roles) == 1:
        return True
    # "In 5" is not "at 5", nor "in time" "on time".
    if one.meaning[0].isdigit() or one.meaning == "time":
        return False
    # "To learn" is "learning" or "for learning".
    if one.form != other.form and "ing" in (one.form, other.form) and "to" in roles:
        return roles <= {"to", "", "for", "of", "in"}
    if one.form == other.form == "ing" and roles == {"for", "on"}:
        return True
    if "" in roles:
        return bool(roles & _OPTIONAL_ROLES)
    alike = _ALIKE_ROLES + [pair for word in words for pair in _ALIKE_BESIDE.get(word, ())]
    return roles in alike or {one.role, other.role} in alike


def _same_tense(
    first: Sequence[QuestionTerm], second: Sequence[QuestionTerm], pairs: Pairs
) -> bool:
    """A "did" in one question may stand for one past form in the other: "did it ship"."""
    did = meanings(first).count("DID") - meanings(second).count("DID")
    shifts = [
        (that.form == "past") - (this.form == "past")
        for this, that in pairs
        if this.form != that.form and "past" in (this.form, that.form)
    ]
    return shifts == ([did] if did else [])


def _same_word(one: QuestionTerm, other: QuestionTerm, endings_count: bool) -> bool:
    forms = {one.form, other.form}
    if len(forms) == 1 or forms == {"", "past"}:
        return True
    if endings_count:
        return False
    if forms == {"", "s"}:
        return True
    # An ending that grammar does not call for makes another word: "train" and "training".
    is_verb = any(term.form == "" and term.after in _BEFORE_VERB for term in (one, other))
    return (is_verb or forms == {"ing", "ion"}) and (one.after != other.after or one.after == "not")
