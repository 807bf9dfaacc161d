"""The changes of word order that leave a meaning as it was. Every other change is a miss."""

from collections.abc import Sequence

from proxy.cache.matching.terms import QuestionTerm, meanings, without

Terms = Sequence[QuestionTerm]
Pairs = list[tuple[QuestionTerm, QuestionTerm]]

# In a longer sentence, a phrase that moves may well attach to something else.
_LONGEST_REORDERED = 16
_LONGEST_COMPOUND = 6
_COMPOUND_ROLES = {"of", "for", "in", "on", "on_", "about", "at"}
_QUANTIFIERS = {"all", "everi", "everyone", "many", "some", "both", "onli", "always."}
_EITHER = {"or", "versus", "或者"}


def aligned(first: Terms, second: Terms) -> Pairs | None:
    """Each term beside its counterpart, given two orders of the same terms."""
    if meanings(first) == meanings(second):
        return list(zip(first, second, strict=True))
    if len(first) > _LONGEST_REORDERED:
        return None
    pairs = _paired(first, second)
    # Beside a second verb, "quickly" may belong to either: "quickly stop eating".
    if pairs is None and not any(term.form == "ing" for term in (*first, *second)):
        return _paired(_anchored(first), _anchored(second))
    return pairs


def _anchored(terms: Terms) -> Terms:
    """Without the terms that may stand anywhere."""
    kept, _ = without(terms, lambda term: term.floats)
    return kept


def _paired(first: Terms, second: Terms) -> Pairs | None:
    differing = [n for n, term in enumerate(first) if term.meaning != second[n].meaning]
    if not differing:
        return list(zip(first, second, strict=True))
    start, end = differing[0], differing[-1] + 1
    for one, other in ((first, second), (second, first)):
        span, target = one[start:end], other[start:end]
        ends_phrase = end == len(one) or bool(one[end].role)
        for cut in range(1, len(span)):
            head, tail = span[:cut], span[cut:]
            for ordered in _reorderings(head, tail, one[:start], ends_phrase):
                if meanings(ordered) == meanings(target) and _roles_fit(ordered, target):
                    return list(zip([*one[:start], *ordered, *one[end:]], other, strict=True))
    return None


def _reorderings(head: Terms, tail: Terms, before: Terms, ends_phrase: bool) -> list[Terms]:
    """The other orders in which two neighbouring phrases would mean the same."""
    role, orders = tail[0].role, list[Terms]()
    # "In Python, how do I sort", "to Rome from Paris", "if it is stolen, what do I do".
    if tail[0].leads or (
        role and ends_phrase and role != head[0].role and (not before or head[0].role)
    ):
        orders.append([*tail, *head])
    # "The history of art" is "art history".
    if role in _COMPOUND_ROLES and ends_phrase and len(head) + len(tail) <= _LONGEST_COMPOUND:
        first, second = tail[0]._replace(role=head[0].role), head[0]._replace(role="")
        orders.append([first, *tail[1:], second, *head[1:]])
    # "Tea or coffee" is "coffee or tea".
    if tail[0].meaning in _EITHER:
        orders.append([*tail[1:], tail[0], *head])
    # "Why isn't it here" is "why is it not here".
    is_subject = len(tail) < 4 and not any(t.role or t.meaning in _QUANTIFIERS for t in tail)
    if meanings([*before, *head]) == ["whi", "not"] and is_subject:
        orders.append([*tail, *head])
    return orders


def _roles_fit(ordered: Terms, target: Terms) -> bool:
    """Once words have moved, only the same prepositions show that each kept its part."""
    return [term.role.rstrip("_") for term in ordered] == [term.role.rstrip("_") for term in target]
