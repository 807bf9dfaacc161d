"""Placing what sources offer, within a share of the prompt."""

from collections.abc import Sequence

from proxy.core.material import Material
from proxy.core.plan import Plan
from proxy.engine.quoting import quoted
from proxy.engine.room import ceiling_for
from proxy.engine.scene import InputShare, Scene

WRAPPER = 60
"""Tokens that are set aside for the tags and the line that introduce quoted materials."""


def room_wanted(scene: Scene) -> int:
    """What the `memory` and `provided` steps would take. Earlier steps leave that much free."""
    wanted = 0
    shares: dict[str, InputShare] = {"memory": "memory", "provided": "content"}
    for kind, share in shares.items():
        if offered := sum(each.tokens for each in scene.materials if each.kind == kind):
            wanted += min(offered + WRAPPER, _share(share, scene))
    return wanted


def _share(name: InputShare, scene: Scene) -> int:
    """In a tiny budget, the wrapper alone would use up the share."""
    return max(scene.share(name), min(3 * WRAPPER, scene.target // 2))


def room_for(share: InputShare, plan: Plan, scene: Scene) -> int:
    return min(_share(share, scene), ceiling_for(plan, scene.limits) - plan.tokens) - WRAPPER


def best_that_fit(
    materials: Sequence[Material], scores: Sequence[float], room: int
) -> list[Material]:
    """Pinned ones first, then by score and the later first. They come back in their own order."""
    chosen = []
    ranks = sorted(range(len(materials)), key=lambda n: (materials[n].pinned, scores[n], n))
    for number in reversed(ranks):
        if materials[number].tokens <= room:
            room -= materials[number].tokens
            chosen.append(number)
    return [materials[number] for number in sorted(chosen)]


def insert_quoted(plan: Plan, section: str, intro: str, texts: Sequence[str], reason: str) -> Plan:
    if not texts:
        return plan
    return plan.insert("question", section, quoted(section, intro, "\n".join(texts)), reason)
