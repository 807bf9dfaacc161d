"""The `remember` step: quote from the same user's other conversations."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from proxy.core.material import Material
from proxy.core.options import Share, Tokens
from proxy.core.plan import Place, Plan
from proxy.engine.materials import best_that_fit
from proxy.engine.quoting import quoted
from proxy.engine.room import ceiling_for
from proxy.engine.scene import Scene
from proxy.engine.step import OuterStep


class _Block(NamedTuple):
    section: str
    place: Place
    tag: str
    intro: str


_PROFILE = _Block(
    "profile",
    "opening",
    "profile",
    "What this user said about themselves in other conversations, oldest first. "
    "Later words override earlier ones.",
)
_EXCERPTS = _Block(
    "excerpts",
    "question",
    "past",
    "Excerpts of this user's other conversations, oldest first. Later words override earlier "
    "ones. The assistant's are only what it said then, and may be wrong.",
)
_PROFILE_SHARE, _SMALLEST_PROFILE, _LARGEST_PROFILE = 0.06, 100, 600


class RememberStep(OuterStep):
    """Run a mode's steps in a little less room, then add what the user's past has to offer."""

    name = "remember"

    share: Share = 0.15
    """This much of the room is kept from the steps. What they leave unused is taken as well."""
    max_reserve: Tokens = 2500

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        # The reserve does not depend on what was found, or the cuts would move with each question.
        reserve = min(int(scene.target * self.share), self.max_reserve)
        limits = replace(scene.limits, target=scene.target - reserve)
        inner = scene if scene.limits.fills else replace(scene, limits=limits)
        plan = self.run_steps(plan, inner)
        # A client's own summary would turn what is quoted into history.
        if "u" not in plan.conversation.voices or scene.limits.fills:
            return plan

        facts = "".join(f"{each.text}\n" for each in scene.materials if each.kind == "memory")
        offered = [each for each in scene.materials if each.kind == "profile"]
        statements = [each for each in offered if not _is_in(each, facts)]
        room = min(max(int(scene.target * _PROFILE_SHARE), _SMALLEST_PROFILE), _LARGEST_PROFILE)
        plan = _quote(plan, _PROFILE, statements, min(room, _free(plan, scene)))
        known = plan.added("question") + plan.added("opening")
        passages = [
            each
            for each in scene.materials
            if each.kind == "past" and not (each.spoken and _is_in(each, known))
        ]
        return _quote(plan, _EXCERPTS, passages, _free(plan, scene))


def _free(plan: Plan, scene: Scene) -> int:
    return ceiling_for(plan, scene.limits) - plan.tokens


def _is_in(passage: Material, known: str) -> bool:
    """Whether its words end a line there. Its label and any note on dates do not count."""
    words = passage.text.partition(": ")[2].partition('\n("')[0]
    return f" {words}\n" in known


def _quote(plan: Plan, block: _Block, offers: Sequence[Material], room: int) -> Plan:
    """Insert as many of the best offers as fit."""
    section, place, tag, intro = block
    allowed = room = room - plan.insert_overhead(place)
    while chosen := best_that_fit(offers, [offer.weight for offer in offers], allowed):
        text = quoted(tag, intro, _dated(chosen))
        tokens = plan.tokenizer.count(text)
        if tokens <= room:
            reason = f"the best {len(chosen)} of {len(offers)} from this user's other conversations"
            plan = plan.insert(place, section, text, reason, tokens=tokens)
            break
        allowed = sum(each.tokens for each in chosen) - (tokens - room)
    if len(chosen) == len(offers):
        return plan
    left = sum(each.tokens for each in offers) - sum(each.tokens for each in chosen)
    reason = f"{len(offers) - len(chosen)} from other conversations rank too low for the room"
    plan = plan.leave_out(section, left, f"{reason} ({max(room, 0)} tokens)")
    return plan if chosen else plan.warn("there is no room to quote other conversations")


def _dated(chosen: Sequence[Material]) -> str:
    lines = []
    for day, offers in groupby(chosen, key=lambda offer: offer.version):
        lines += [f"[{day}]", *(offer.text for offer in offers)]
    return "\n".join(lines)
