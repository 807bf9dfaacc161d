"""Calls that the proxy makes for itself, such as for a summary, on behalf of a request."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from proxy.core.answer import Answer
from proxy.core.errors import ProxyError
from proxy.core.model import Model
from proxy.dialects.registry import COMMON
from proxy.exchange.headers import ARCHIVE
from proxy.exchange.parse import Parser, with_deployment
from proxy.exchange.stages import Gathered, Inbound, Parsed, Served
from proxy.exchange.trace import Trace
from proxy.upstream.headers import key_in, with_key
from proxy.upstream.routes import Route

# These say where the caller's text may go and how long it may be kept, and bind only the request
# that carries them. An upstream that does not know one refuses the call, which is the safe way.
_DATA_POLICY = ("provider", "inference_geo", "store", "prompt_cache_retention")
# These tell the same model how to run, or who is asking.
_OF_THE_MODEL = ("enable_thinking", "chat_template_kwargs", "safety_identifier")


@dataclass(frozen=True, slots=True)
class SideCalls:
    """Writes such a call as a request of its own, which is archived like any other."""

    parser: Parser
    complete: Callable[[Gathered], Awaitable[Served]]

    async def ask(
        self, cause: Parsed, purpose: str, model: Model, instructions: str, text: str, limit: int
    ) -> Answer:
        """A failure comes back as an error answer."""
        route = self._route(cause, model)
        inbound = _inbound(cause, route, model)
        is_alike = model.name == cause.model.name and inbound.dialect is cause.dialect
        carried = (*_DATA_POLICY, *_OF_THE_MODEL) if is_alike else _DATA_POLICY
        fields = {name: value for name, value in cause.request.fields.items() if name in carried}
        # Servers differ in what they call the output limit, and reject the other name.
        for name in inbound.dialect.output_limit_fields(model, cause.request if is_alike else None):
            data = inbound.dialect.write_request(
                model.name, instructions, text, **fields, **{name: limit}
            )
            try:
                parsed = await self.parser.parse(replace(inbound, data=data))
            except ProxyError as error:
                return Answer(b"", "error", error=str(error))
            trace = Trace(asked_at=cause.trace.asked_at)
            parsed = replace(
                parsed, origin=purpose, parent=cause.id, scope=cause.scope, route=route, trace=trace
            )
            if ARCHIVE in cause.inbound.headers:
                parsed = archived_without_text(parsed)
            served = await self.complete(Gathered(parsed))
            if served.status not in (400, 422) or name.encode() not in served.answer.body:
                break
        return served.answer

    def _route(self, cause: Parsed, model: Model) -> Route:
        """Where the model is served. A replay's own upstream stands in for the default."""
        routes = self.parser.routes
        route = routes.for_model(model.name)
        stays = route is routes.default and cause.route.is_home and cause.route.kind == route.kind
        return cause.route if stays or model.name == cause.model.name else route


def archived_without_text(parsed: Parsed) -> Parsed:
    """The same request, of which the archive keeps only figures."""
    headers = {**parsed.inbound.headers, ARCHIVE: "no-text"}
    return replace(parsed, inbound=replace(parsed.inbound, headers=headers))


def _inbound(cause: Parsed, route: Route, model: Model) -> Inbound:
    """The call without its body. It has the caller's key only if it goes the same way."""
    inbound = cause.inbound
    headers = {n: value for n, value in inbound.headers.items() if not n.startswith("x-context-")}
    is_same_upstream = route.address == cause.route.address
    if not is_same_upstream or route.options.provider:
        # The operator's key is for the default upstream, whichever way the request goes.
        is_shared = inbound.caller == "operator" or is_same_upstream
        headers = with_key({}, key_in(headers) if is_shared else "")
        inbound = replace(inbound, dialect=COMMON, query="", path_prefix="")
    elif model.name != cause.model.name:
        inbound = replace(inbound, path_prefix=with_deployment(inbound.path_prefix, model.name))
    return replace(inbound, headers=headers, url_mode="full")
