"""The ranking's weights: what each signal adds to a passage's score, in log odds.

`python -m benchmarks.fit_weights` fits them. Those marked "set" are chosen, not fitted.
"""

from typing import NamedTuple


class Weights(NamedTuple):
    """One weight for each signal of `signals.py`, under the same name."""

    # How the question's words match. Each signal runs from 0 to 1.
    match: float = 1.9
    """The passage itself."""
    match_in_unit: float = 2.1
    """The best passage of its message."""
    match_nearby: float = 1.7
    """The best passage within three of it."""
    match_around: float = 4.0
    """The exchange and the topic that it is part of."""
    follows_asked_match: float = 0.7
    """The passage before it, if that is a question: an answer follows the words that ask for it."""
    follows_match: float = 0.4
    """The passage before it."""
    second_after_match: float = 0.2
    """The passage two before it."""
    similarity: float = 0.8
    """Set. For each standard deviation by which an embedding model puts it above the mean."""

    # In place of those, when word vectors match the question to a text in another language.
    meaning: float = 1.1
    """For each standard deviation by which the vectors put it above the mean."""
    meaning_around: float = 0.8
    """The same, averaged over the passages around it."""
    shared_words: float = 1.1
    """As `match`: names and figures are often the same in both."""
    shared_words_around: float = 0.8

    # What else the question points to.
    named_speaker: float = 2.7
    tells_time: float = 1.3
    """It has a word of time, and the question asks when."""
    in_month: float = 3.7
    near_day: float = 3.2
    """It was said within a week of the day asked about, when people tell of it."""
    named_section: float = 15.0
    """Set. Twice this in the newest document that has such a section."""

    # What holds whatever the question.
    wording: float = 0.6
    """It is worded as a decision, a constraint or a fact about the speaker."""
    opens_session: float = 0.9
    """It starts with a date stamp: the first message after a pause says what it is about."""
    first_person: float = 0.3
    """For each of up to two words such as "I" and "my"."""
    recency: float = 0.2
    """Set, so that of two like statements the later one wins."""
    length: float = -0.4
    """For the logarithm of its message's size."""
    terse_side: float = 1.0
    """For the logarithm of how much less its side says than the other.

    Set below its fit, which comes from data that seldom asks for a reply.
    """


WEIGHTS = Weights()
