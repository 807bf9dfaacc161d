"""The ranking's weights: what each signal adds to a passage's score, in log odds."""

from typing import NamedTuple


class Weights(NamedTuple):
    # How the question's words match. Each signal runs from 0 to 1.
    match: float = 1.0
    """The passage itself."""
    match_in_unit: float = 2.0
    """The best passage of its message."""
    match_nearby: float = 1.8
    """The best passage within three of it."""
    match_around: float = 4.2
    """The exchange and the topic that it is part of."""
    follows_asked_match: float = 1.2
    """The passage before it, if that is a question: an answer follows the words that ask for it."""
    follows_match: float = 0.3
    """The passage before it."""
    second_after_match: float = 0.5
    """The passage two before it."""
    similarity: float = 0.8
    """For each standard deviation by which an embedding model puts it above the mean."""

    # What else the question points to.
    named_speaker: float = 2.5
    tells_time: float = 1.0
    """It has a word of time, and the question asks when."""
    in_month: float = 3.4
    week_after_day: float = 2.5
    """It was said within a week of the day asked about, when people tell of it."""
    just_after_month: float = 1.0
    named_section: float = 15.0
    """Twice this in the newest document that has such a section."""

    # What holds whatever the question.
    wording: float = 0.5
    """It is worded as a decision, a constraint or a fact about the speaker."""
    opens_session: float = 0.9
    first_person: float = 0.25
    """For each of up to two words such as "I" and "my"."""
    recency: float = 0.2
    length: float = -0.35
    """For the logarithm of its message's size."""
    terse_side: float = 1.0
    """For the logarithm of how much less its side says than the other."""


WEIGHTS = Weights()
