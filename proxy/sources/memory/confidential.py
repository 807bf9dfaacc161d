"""Passwords, keys and card numbers, which must not follow a user into another conversation."""

import re
from collections.abc import Iterable

from proxy.sources.providers.secrets import LEFT_OUT, without_secrets

_DIGITS = re.compile(r"(?<![\d+])[2-6](?:[ -]?\d){12,18}(?!\d)")
_NAME = r"(?:\b(?:pass(?:word|code|phrase)|pin|cv[vc]|security code|api key|ssn)\b|密码|口令|密钥)"
_VALUE = r"(?P<value>[\"“'][^\n\"”']{3,80}[\"”']|[!-~]{3,200}(?<![.,;!?]))"
_TOLD = (
    re.compile(r"(?i)(?:card (?:number|no\.?)|卡号)\D{0,12}(?P<value>\d(?:[ -]?\d){11,18})"),
    re.compile(
        rf"{_NAME}(?:(?: (?:for|to|of|on|at|number|code)\b[^\n,.:]{{0,40}}?)?"
        rf"(?: is now| is| was|'s| to|[:=])[: ]|[是为：:= ]|改[成为了]|设[成为]|(?=\d)) *{_VALUE}",
        re.IGNORECASE,
    ),
    re.compile(rf"(?<![!-~]){_VALUE} (?:is|as) (?:my|our|the) (?:\w+ ){{0,2}}{_NAME}", re.I),
)
_STATED = re.compile(rf"{_NAME}(?: is\b|[是为:：])", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z'-]*")
# "My password is wrong" tells no secret, but "my password is swordfish" does.
_REMARK = re.compile(
    r"\w+(?:ed|ing)|wrong|incorrect|invalid|correct|weak|strong|secure|safe|lost|gone|fine|reset"
    r"|broken|forgotten|stolen|unknown|long|short|empty|old|new|what|this|that|here|mine",
    re.IGNORECASE,
)
_ENDS_CLAUSE = re.compile(r"\s*(?:$|[.,;!，。]|and\b)")


def secrets_in(text: str) -> list[str]:
    """The card numbers in a text, and the values that it calls a password or the like."""
    found = [digits for digits in _DIGITS.findall(text) if _is_card(digits)]
    for pattern in _TOLD:
        found += [told["value"] for told in pattern.finditer(text) if _is_secret(told)]
    return found


def masked(text: str, known: Iterable[str] = ()) -> str:
    """The text without its own secrets, or those `known` from a text beside it."""
    for secret in sorted({*secrets_in(text), *known}, key=len, reverse=True):
        bare = re.escape(secret.strip("\"“”'"))
        text = re.sub(rf"(?<![A-Za-z0-9]){bare}(?![A-Za-z0-9])", LEFT_OUT, text)
    return without_secrets(text.replace(LEFT_OUT, "\0")).replace("\0", LEFT_OUT)


def has_secret(text: str) -> bool:
    """For a short fact, which is refused whole: the secret may be of any form."""
    return _STATED.search(text) is not None or masked(text) != text


def _is_secret(told: re.Match[str]) -> bool:
    value, text = told["value"], told.string
    if not _PLAIN_WORD.fullmatch(value):
        return any(map(str.isalnum, value))
    lead = text[told.start() : told.start("value")].rstrip()
    is_stated = lead.endswith(("is", "now", ":", "：", "是", "为")) and "pin" not in lead
    is_last = _ENDS_CLAUSE.match(text, told.end("value")) is not None
    return is_stated and is_last and not _REMARK.fullmatch(value)


def _is_card(number: str) -> bool:
    """Luhn's check, which nine in ten other numbers fail."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    doubled = [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0
