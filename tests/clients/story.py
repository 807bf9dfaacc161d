"""What the person asks and the model does, in terms that fit any client."""

from dataclasses import dataclass
from itertools import cycle

from tests.clients.project import CHANGES, MODULES, path_of

TASK = "Checkout gives wrong totals. Make the checks pass without changing any function's name."
FOLLOW_UP = "Now allow returns for thirty days, and leave the coupon code exactly as it is."
ERRAND = "Find out whether the audit module writes any files, and report in one line."

_FIRST_PLAN = (
    "Survey the depot modules",
    "Correct the discount arithmetic",
    "Let the last unit be reserved",
)
_FULL_PLAN = (*_FIRST_PLAN, "Round parcel counts upwards")
_LAST_PLAN = (*_FULL_PLAN, "Lengthen the return period")
_FINDINGS = {
    "pricing": "The cause of the wrong totals is that discounted() takes the percentage as cents.",
    "stock": "can_reserve() compares strictly, so the last unit on a shelf can never be sold.",
    "shipping": "parcels() rounds down, which leaves a partly filled box out of the count.",
    "returns": "The fourteen-day limit lives only in in_time(); no other module repeats it.",
}


@dataclass(frozen=True)
class Step:
    """One answer of the model: some words, and at most one action."""

    action: str = ""
    """The name of a driver's method. An answer without one ends the turn."""
    arguments: tuple = ()
    words: str = ""
    finding: bool = False
    """The words are a conclusion that later steps depend on."""


@dataclass(frozen=True)
class Turn:
    request: str
    steps: tuple


def _plan(items, done):
    return Step("plan", (items, done))


def _browse(modules):
    """Reads and searches that fill the window and decide nothing."""
    fields = cycle(("weight", "margin", "priority", "volume", "distance"))
    for n, module in enumerate(modules):
        yield Step("read", (path_of(module),), f"Next I will look at {module}." if n % 2 else "")
        if n % 3 == 2:
            yield Step("search", (f"def .*_by_{next(fields)}",))


def _mend(module):
    _, old, new = CHANGES[module]
    yield Step("read", (path_of(module),))
    yield Step("search", (CHANGES[module][0].partition("(")[0],), _FINDINGS[module], finding=True)
    yield Step("edit", (path_of(module), f"    return {old}", f"    return {new}"))
    yield Step("test", words="Running the checks again.")


_OTHERS = [module for module in MODULES if module not in CHANGES]

TURNS = (
    Turn(
        TASK,
        (
            Step("test", words="I will start by running the checks."),
            _plan(_FIRST_PLAN, done=0),
            *_browse(_OTHERS[:6]),
            _plan(_FIRST_PLAN, done=1),
            *_mend("pricing"),
            *_browse(_OTHERS[6:]),
            _plan(_FULL_PLAN, done=2),
            *_mend("stock"),
            Step("delegate", (ERRAND,)),
            *_browse(["pricing", *_OTHERS[:8]]),
            _plan(_FULL_PLAN, done=3),
            *_mend("shipping"),
            _plan(_FULL_PLAN, done=4),
            Step(words="All four checks pass, after changes to pricing, stock and shipping."),
        ),
    ),
    Turn(
        FOLLOW_UP,
        (
            _plan(_LAST_PLAN, done=4),
            *_browse(["stock", *_OTHERS[8:]]),
            *_mend("returns"),
            *_browse(["shipping", *_OTHERS[:8]]),
            _plan(_LAST_PLAN, done=5),
            Step("test"),
            Step(words="Returns are now accepted for thirty days, and the checks pass."),
        ),
    ),
)
ERRAND_STEPS = (
    Step("read", (path_of("audit"),)),
    Step("search", ("def .*_audit_",)),
    Step(words="The audit module writes no files."),
)
