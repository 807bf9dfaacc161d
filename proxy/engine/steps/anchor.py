"""The `anchor` step: lay out a task's rules, style and state around an input that is never cut."""

from typing import NamedTuple

from proxy.core.memo import Memo
from proxy.core.plan import Place, Plan
from proxy.engine.quoting import quoted
from proxy.engine.scene import InputShare, Scene
from proxy.engine.step import Step
from proxy.text.tokens import clip


class _Section(NamedTuple):
    place: Place
    share: InputShare
    part: float
    """How much of that share is its own."""
    intro: str = ""


# In the order of the prompt. What differs from segment to segment comes last.
_SECTIONS = {
    "rules": _Section("system", "system", 1),
    "style": _Section("opening", "memory", 0.6, "Write in this style. Do not copy the samples."),
    "glossary": _Section("question", "memory", 0.3, "Terms in the text below. Keep to them."),
    "terms": _Section("question", "memory", 0.1, "Other terms, should you need them."),
    "summaries": _Section("question", "history", 0.5, "What your last outputs said."),
    "progress": _Section("question", "history", 0.5, "For continuity only. Do not repeat it."),
}
_BY_PRIORITY = ("rules", "glossary", "progress", "style", "summaries")
# An answer that is made without these is wrong, so they may borrow and may pass a soft cap.
_ESSENTIAL = ("rules", "glossary")
_sizes: Memo[tuple[str, str], int] = Memo(8_000_000, lambda tokens: 200 + 8 * tokens)


class AnchorStep(Step):
    """Insert what the `anchor` source holds, each section within its share."""

    name = "anchor"

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        held = {each.name: each for each in scene.materials if each.source == "anchor"}
        spare = scene.target - plan.tokens
        most = max(spare, scene.share("system") + scene.share("memory"))
        if scene.limits.hard is not None:
            most = min(most, scene.limits.hard - plan.tokens)

        own = {name: int(scene.share(s.share) * s.part) for name, s in _SECTIONS.items()}
        claims = [(name, own[name]) for name in _BY_PRIORITY]
        claims += [*((name, most) for name in _ESSENTIAL), ("terms", own["terms"])]
        texts, costs = dict[str, str](), dict[str, int]()
        for name, allowance in claims:
            if name in held:
                others = sum(costs.values()) - costs.get(name, 0)
                room = min(allowance, (most if name in _ESSENTIAL else spare) - others)
                texts[name], costs[name] = _fit(plan, name, held[name].text, room)

        for name, section in _SECTIONS.items():
            if name not in held:
                continue
            whole = texts[name] == _wrapped(name, held[name].text)
            if texts[name]:
                reason = f"the task's {name} ({held[name].version})"
                reason += "" if whole else ", as far as there is room"
                tokens = costs[name] - plan.insert_overhead(section.place)
                plan = plan.insert(section.place, name, texts[name], reason, tokens=tokens)
            if not whole and name != "terms":
                lost = "all" if texts[name] else "any"
                plan = plan.warn(f"there is no room for {lost} of the task's {name}")
        return plan


def _wrapped(name: str, text: str) -> str:
    intro = _SECTIONS[name].intro
    return quoted(name, intro, text) if intro else text


def _fit(plan: Plan, name: str, text: str, room: int) -> tuple[str, int]:
    """The section, with as many of its first lines as fit, and what inserting it costs."""
    tokenizer, overhead = plan.tokenizer, plan.insert_overhead(_SECTIONS[name].place)

    def size(text: str) -> int:
        return _sizes.fetch((tokenizer.name, text), lambda: tokenizer.count(text))

    allowed = room - overhead - size(_wrapped(name, ""))
    while text and allowed > 0:
        if (cost := size(_wrapped(name, text)) + overhead) <= room:
            return _wrapped(name, text), cost
        start = clip(text, allowed, tokenizer)
        # Half of a term would mislead, but half of a long rule is better than none.
        text = start if name == "rules" else start.rpartition("\n")[0]
        allowed = allowed * 9 // 10
    return "", 0
