"""Why two questions that are made of the same terms may still ask different things."""

from collections.abc import Sequence

from proxy.cache.matching.order import aligned
from proxy.cache.matching.terms import Term, meanings

WORD_ORDER = "word order"

_ALIKE_ROLES = [
    {"in", "at"},
    {"in", "during"},
    {"of", "about"},
    {"on", "about"},
    {"through", "with"},
]
_OPTIONAL_ROLES = {"in", "on", "at", "of", "about"}
# With fewer terms than this, nothing else in a question settles what a small word means.
_FEW_TERMS = 3
_ASKING = {"how", "what", "whi", "where", "when", "can", "WHETHER", "PRICE", "ACTION", "OPINION"}


def objection(first: Sequence[Term], second: Sequence[Term]) -> str | None:
    """What keeps the two apart, or None if nothing does."""
    one, other = essentials(first), essentials(second)
    if sorted(meanings(one)) != sorted(meanings(other)):
        return "different words"
    is_short = len(one) < _FEW_TERMS
    if not _fillers_agree(first, second) or (is_short and len(first) != len(second)):
        return "a replaced word"
    pairs = aligned(one, other)
    if pairs is None:
        return WORD_ORDER
    # In an order, "the file" is not "the files". After "who", an ending is part of a name.
    forms_count = is_short or not _ASKING & set(meanings(one))
    for this, that in pairs:
        if not _same_role(this, that):
            return "prepositions"
        if this.form != that.form and (forms_count or "past" in (this.form, that.form)):
            return "tense or number"
    return None


def essentials(terms: Sequence[Term]) -> list[Term]:
    """The terms that a rewording must keep. A filler hands its preposition on to the next."""
    kept, role = [], ""
    for term in terms:
        role = term.role or role
        if not term.filler:
            kept.append(term._replace(role=role))
            role = ""
    return [*kept, Term(role)] if role else kept


def _fillers_agree(first: Sequence[Term], second: Sequence[Term]) -> bool:
    """Of each kind of filler, one question may only leave out some that the other has."""
    for kind in {term.filler for term in (*first, *second)} - {""}:
        fewer, more = sorted((_fillers(first, kind), _fillers(second, kind)), key=len)
        rest = iter(more)
        if not all(filler in rest for filler in fewer):
            return False
    return True


def _fillers(terms: Sequence[Term], kind: str) -> list[tuple[str, ...]]:
    """A quality comes with the word that it describes, and a verb with its tense."""
    return [
        (term.meaning, *meanings(terms[n + 1 : n + 2]))
        if kind == "quality"
        else (term.meaning, "past" if term.form == "past" else "")
        for n, term in enumerate(terms)
        if term.filler == kind
    ]


def _same_role(one: Term, other: Term) -> bool:
    if one.role == other.role:
        return True
    # "In 5" is not "at 5", nor "in time" "on time".
    if one.meaning[0].isdigit() or one.meaning == "time":
        return False
    if one.role and other.role:
        return {one.role, other.role} in _ALIKE_ROLES
    role = one.role or other.role
    # "Start to learn" is "start learning".
    return role in _OPTIONAL_ROLES or (role == "to" and one.form != other.form)
