"""A strict model server that plays the story. It keeps its own place, since prompts get cut."""

from collections import deque
from dataclasses import dataclass, replace

from aiohttp import web

from tests.clients.answers import Said, stream_of, whole_chat_answer
from tests.clients.project import RULES
from tests.clients.prompts import faults_of, output_limit, sections_of, size_of
from tests.clients.story import ERRAND_STEPS
from tests.support.upstream import Call

WINDOW = 32_768
_DIALECTS = {"chat/completions": "chat", "responses": "responses", "messages": "messages"}


@dataclass
class Seen:
    """One request for an answer."""

    call: Call
    kind: str
    """`step`, `errand` for a sub-agent's step, or `aside` for a title or a summary."""
    sections: list
    owed: dict
    """By kind, the texts that a model would need in this prompt."""
    refusal: str = ""

    @property
    def text(self):
        return "\n\n".join(self.sections)


class ScriptedModel:
    def __init__(self, upstream, driver, window=WINDOW):
        self.driver, self.window = driver, window
        self.seen = []
        self.left = {"step": deque(), "errand": deque()}
        """The steps that are still to be played, as answers. A step goes with its last one."""
        self._owed = {"rules": RULES, "task": (), "plan": (), "findings": ()}
        upstream.respond = self._respond
        upstream.pages["/v1/models"] = self._listing

    def begin(self, turn):
        self._owed["task"] += (turn.request,)
        self._queue("step", turn.steps)

    def _queue(self, kind, steps):
        for step in steps:
            *leading, last = self.driver.answers(step)
            self.left[kind] += [*((None, said) for said in leading), (step, last)]
            if step.action == "delegate" and last.calls:
                self._queue("errand", ERRAND_STEPS)

    def _listing(self):
        entry = {"id": self.driver.model, "object": "model", "max_model_len": self.window}
        return {"object": "list", "data": [entry]}

    async def _respond(self, call):
        path = call.path.partition("?")[0].removeprefix("/v1/")
        if path == "models":
            return web.json_response(self._listing())
        if call.method != "POST" or path not in _DIALECTS:
            return _error(404, f"No such endpoint: {call.method} {path}")
        dialect, body = _DIALECTS[path], call.json
        kind = "aside" if call.purpose else self.driver.kind_of(call)
        if not self.left.get(kind):
            kind = "aside"
        seen = Seen(call, kind, sections_of(body), dict(self._owed))
        self.seen.append(seen)
        size = size_of(seen.sections)
        seen.refusal = "; ".join(faults_of(dialect, body)) or self._overflow(size, body)
        if seen.refusal:
            return _error(400, seen.refusal)
        said = self._summary(seen) if kind == "aside" else self._advance(kind)
        if dialect == "chat" and not body.get("stream"):
            return web.json_response(whole_chat_answer(said, body["model"], size))
        stream = stream_of(dialect, said, body["model"], size)
        return web.Response(body=stream, content_type="text/event-stream")

    def _overflow(self, size, body):
        output = output_limit(body)
        if size + output <= self.window:
            return ""
        return (
            f"This model's maximum context length is {self.window} tokens. However, you requested "
            f"{size + output} tokens ({size} in the messages, {output} in the completion)."
        )

    def _advance(self, kind):
        step, said = self.left[kind].popleft()
        if step and step.finding:
            self._owed["findings"] += (step.words,)
        if step and step.action == "plan":
            self._owed["plan"] = step.arguments[0]
        if len(self.left[kind]) % 3 == 0:
            return replace(said, thought="Perhaps the fault is in the database. No, there is none.")
        return said

    def _summary(self, seen):
        """A faithful summary: all that matters of what the prompt showed, and nothing else."""
        shown = [text for texts in seen.owed.values() for text in texts if text in seen.text]
        return Said("\n".join(["<summary>Work on the depot.", *shown, "</summary>"]))


def _error(status, message):
    error = {"type": "invalid_request_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=status)
