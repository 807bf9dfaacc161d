"""Counting an archived request as a mode would have, had one been on.

A mode that rewrites corrects the proxy's counts by the provider's, and so cuts elsewhere.
"""

import msgspec
from msgspec.structs import replace

from proxy.core.plan import Plan
from proxy.dialects.registry import DIALECTS
from proxy.models.corrections import Corrections
from proxy.models.learning import TELLING_SIZE, SentPrompt, from_usage
from proxy.models.table import Models
from proxy.modes.mode import Mode
from proxy.review.case import Case, recorded_model


class Recounter:
    """Learns from the answers to untouched requests, oldest first, as the proxy would have."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._known: dict[tuple[str, str, str], Corrections] = {}

    def recounted(self, case: Case) -> Case:
        record = case.record
        # Not validated, as it may name a step that is no longer installed.
        mode = Mode.model_construct(**msgspec.json.decode(case.prompt.inputs.mode))
        if mode.rewrites or not record.input_tokens:
            return case
        name = (record.tenant, record.upstream, record.model)
        known = self._known.get(name, Corrections())
        case = self._with(case, known)
        if record.tokens_sent < TELLING_SIZE:
            return case
        assert case.model
        plan = Plan.untouched(case.received, case.model.tokenizer)
        sent = SentPrompt(case.sent_request, case.model, plan, case.prompt.received.data)
        answer = DIALECTS[record.dialect].answer(case.outcome.body)
        self._known[name] = learned = from_usage(known, sent, answer)
        return case if learned is known else self._with(case, learned)

    def _with(self, case: Case, known: Corrections) -> Case:
        if not known.scales or not case.model:
            return case
        tokenizer = known.applied_to(case.model).tokenizer.name
        prompt = replace(case.prompt, inputs=replace(case.prompt.inputs, tokenizer=tokenizer))
        model = recorded_model(self._models, case.record, prompt)
        return Case(case.record, prompt, case.outcome, model)
