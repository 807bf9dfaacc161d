"""The terminal client. It sends only the newest message, and the proxy keeps the history."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import click
import msgspec

from proxy.app.logs import configure_logs
from proxy.app.modes import load_catalog
from proxy.app.wiring import App, open_app
from proxy.cli.readable import message_lines
from proxy.cli.terminal import plain, say
from proxy.core.errors import ProxyError
from proxy.core.scope import Scope
from proxy.dialects.registry import CHAT
from proxy.exchange.stages import Inbound, Served
from proxy.modes.mode import canonical
from proxy.settings import Settings
from proxy.sources.core_items import CoreItems
from proxy.sources.histories import Histories
from proxy.upstream.headers import with_key

_HELP = """\
/switch MODE       go on in another mode; each keeps its own history
/core              list the core items
/core NAME TEXT    add one for this session
/show              the last prompt, as it was sent
/clear             forget this mode's history
/quit"""


def run_chat(
    settings: Settings, *, model: str, mode: str, session: str, user: str, tenant: str | None
) -> None:
    configure_logs(logging.ERROR)
    # Input is read between runs of the loop, so that Ctrl-C and line editing work as usual.
    with asyncio.Runner() as runner:
        opened = contextlib.AsyncExitStack()
        app = runner.run(opened.enter_async_context(open_app(_keeping_history(settings))))
        try:
            chat = _Chat(app, Scope(app.storage.tenant(tenant), user, session), model)
            chat.switch(mode)
            say(f"Talking to {model} in session {session!r}. /help lists the commands.")
            while (line := _read(chat.mode)) != "/quit":
                try:
                    chat.obey(line) if line.startswith("/") else runner.run(chat.send(line))
                except ProxyError as error:
                    say(f"Error: {error}", err=True)
                except KeyboardInterrupt:
                    say()
        finally:
            runner.run(opened.aclose())


def _keeping_history(settings: Settings) -> Settings:
    modes = {canonical(name): definition for name, definition in settings.modes.items()}
    for name, mode in load_catalog(settings).modes.items():
        retention = "session" if mode.retention == "request" else mode.retention
        modes[name] = {**modes.get(name, {}), "retention": retention}
    return settings.model_copy(update={"modes": modes})


def _read(mode: str) -> str:
    try:
        while not (line := input(f"{mode}> ").strip()):
            pass
    except EOFError, KeyboardInterrupt:
        say()
        return "/quit"
    return line.encode(errors="replace").decode()


@dataclass
class _Chat:
    app: App
    scope: Scope
    model: str
    mode: str = "full"
    last: Served | None = None

    def switch(self, mode: str) -> None:
        self.mode = self.app.modes.catalog.select(mode).label

    def obey(self, line: str) -> None:
        tenant, user, session = self.scope.tenant, self.scope.user, self.scope.session
        database = self.app.storage.database
        core = CoreItems(database, self.app.settings.core)
        match line.split(maxsplit=2):
            case ["/switch", *names] if names:
                self.switch(" ".join(names))
            case ["/core"]:
                items = [f"{item.name}: {item.text}" for item in core.items(tenant, session, user)]
                say("\n".join(items) or "There are no core items.")
            case ["/core", name, text]:
                core.put(tenant, session, name, text, user)
            case ["/show"] if self.last and (attempt := self.last.attempt):
                request = CHAT.parse(attempt.body.data)
                sent = CHAT.read(request, attempt.parsed.model)
                heading = f"Record {self.last.id}, {sent.tokens:,} tokens"
                say("\n".join([heading, *message_lines(request, sent)]))
            case ["/show"]:
                say("No prompt has been sent.")
            case ["/clear"]:
                mode = self.app.modes.catalog.select(self.mode).mode
                Histories(database).clear(tenant, session, mode.id, user)
            case _:
                say(_HELP)

    async def send(self, text: str) -> None:
        body = {
            "model": self.model,
            "stream": True,
            "messages": [{"role": "user", "content": text}],
        }
        headers = {"x-context-session": self.scope.session, "x-context-user": self.scope.user}
        headers = with_key(headers, self.app.settings.key)
        data = msgspec.json.encode(body)
        inbound, printer = (
            Inbound(CHAT, data, headers, self.scope.tenant, url_mode=self.mode),
            _Printer(),
        )
        self.last = served = await self.app.exchange.handle(inbound, printer)
        # An error, or a server that does not stream, has shown nothing yet.
        say("" if printer.has_printed else served.answer.text)
        for remark in filter(None, (served.answer.error, *served.warnings)):
            say(f"({remark})", err=True)


class _Printer:
    """A client that prints a stream's words as they come."""

    def __init__(self) -> None:
        self.has_printed = False
        self._pending = b""

    async def start(self, status: int, headers: Sequence[tuple[str, str]]) -> None:
        pass

    async def write(self, chunk: bytes) -> None:
        events, _, self._pending = (self._pending + chunk).rpartition(b"\n")
        for event in events.splitlines():
            if words := CHAT.assemble(event).text:
                self.has_printed = True
                click.echo(plain(words), nl=False)
