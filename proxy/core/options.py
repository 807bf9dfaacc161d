"""The base of everything that users write in YAML."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

_TOKENS = re.compile(r"(\d{1,9})|(\d{1,6}(?:\.\d{1,3})?)([km])", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?) ?([smhdw]?)", re.IGNORECASE | re.ASCII)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PLAINER = {
    "extra_forbidden": "unknown key",
    "tuple_type": "expected a list, such as [a, b]",
    "dict_type": "expected lines of `key: value` below it",
    "model_type": "expected lines of `key: value` below it",
}


class Options(BaseModel):
    """Frozen, and strict about keys so that a typo is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def parse_tokens(text: str) -> int:
    """Read a token count such as `8000`, `8,000`, `8k` or `1.5m`."""
    if match := _TOKENS.fullmatch(_THOUSANDS.sub("", text.strip())):
        plain, short, unit = match.groups()
        tokens = int(plain) if plain else round(float(short) * (1e3 if unit in "kK" else 1e6))
        if tokens > 0:
            return tokens
    raise ValueError(f"expected a positive number of tokens, such as 8000 or 8k, not {text[:40]!r}")


def parse_seconds(text: str) -> float:
    """Read a length of time such as `90s`, `2h` or `7d`. A bare number is seconds."""
    if (match := _DURATION.fullmatch(text.strip())) and float(match[1]):
        return float(match[1]) * _SECONDS[match[2].lower() or "s"]
    raise ValueError(f"expected a length of time, such as 30m, 2h or 7d, not {text[:40]!r}")


Seconds = Annotated[float, BeforeValidator(lambda value: parse_seconds(str(value)))]
Tokens = Annotated[int, BeforeValidator(lambda value: parse_tokens(str(value)))]
Share = Annotated[float, Field(ge=0, le=1)]


def describe(error: ValidationError) -> str:
    return "; ".join(map(describe_fault, error.errors()))


def describe_fault(fault: Mapping[str, Any]) -> str:
    """As `key.path: problem`. The value is left out, as it may be a secret."""
    key = ".".join(map(str, fault["loc"]))
    problem: str = _PLAINER.get(fault["type"], fault["msg"]).removeprefix("Value error, ")
    return f"{key}: {problem}" if key else problem
