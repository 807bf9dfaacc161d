"""The checks behind `ctxmode doctor`. Each says what it found, or what to fix."""

import asyncio
import errno
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Literal

import httpx
import msgspec

from proxy.app.modes import open_sources
from proxy.app.storage import SERVER_STORE, SQLITE_FILE, Storage
from proxy.core.errors import ConfigError, ProxyError
from proxy.server.startup import check_exposure, check_port, check_settings, is_loopback
from proxy.settings import Settings
from proxy.sources.providers import unread_among
from proxy.sources.providers.source import ProviderSource
from proxy.stores.database import Damaged
from proxy.stores.schema import check_usable
from proxy.upstream.headers import with_key
from proxy.upstream.http import HttpTransport
from proxy.upstream.options import Timeouts
from proxy.upstream.routes import Route, Routes
from proxy.upstream.transport import Call

Verdict = Literal["ok", "warning", "problem"]
_Result = tuple[Verdict, str]

_LITTLE_SPACE = 500 << 20
_TIMEOUTS = Timeouts(connect=5, silence=10)


class Diagnosis(msgspec.Struct, frozen=True):
    check: str
    verdict: Verdict
    detail: str


def diagnose(settings: Settings) -> Iterator[Diagnosis]:
    yield _finding("config", lambda: _config(settings))
    yield (port := _finding("port", lambda: _port(settings)))
    if port.verdict == "problem" and _lacks_sqlite_file(settings):
        # Opening it would make an empty one behind the back of the server that has lost it.
        yield Diagnosis("database", "problem", f"There is no {settings.data_dir / SQLITE_FILE}.")
    else:
        yield from _stores(settings)
    routes = Routes(settings.upstream, settings.routes)
    named = {f"route {pattern}": route for pattern, route in routes.configured.items()}
    if "*" not in routes.configured:
        named = {"upstream": routes.default, **named}
    for name, route in named.items():
        fix = "Check its URL, and that it is running."
        yield _finding(name, partial(_upstream, route, settings.key), fix)


def _finding(name: str, check: Callable[[], _Result], fix: str = "") -> Diagnosis:
    try:
        return Diagnosis(name, *check())
    except ProxyError as error:
        return _problem(name, error, fix)


def _problem(name: str, error: ProxyError, fix: str) -> Diagnosis:
    """A fault in the settings, or damage, already says what to change."""
    advice = "" if isinstance(error, ConfigError | Damaged) else fix
    return Diagnosis(name, "problem", f"{error} {advice}".strip())


def _config(settings: Settings) -> _Result:
    check_settings(settings)
    return "ok", f"{settings.config or 'No file'}; the default mode is {settings.mode}."


def _port(settings: Settings) -> _Result:
    try:
        check_port(settings)
    except ConfigError as error:
        is_taken = getattr(error.__context__, "errno", None) == errno.EADDRINUSE
        if is_taken and (result := _running_server(settings)):
            return result
        return "warning", f"{error}. Choose another with --host or --port."
    return "ok", f"{settings.host}:{settings.port} is free."


def _running_server(settings: Settings) -> _Result | None:
    """What the ctxmode on this port says of itself, if that is what listens there."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = httpx.URL(scheme="http", host=host, port=settings.port, path="/readyz")
    try:
        report = httpx.get(url, timeout=5, trust_env=False).json()
        durable, disposable = report["durable"], report["disposable"]
    except httpx.HTTPError, ValueError, LookupError, TypeError:
        return None
    running = f"ctxmode is running on {settings.host}:{settings.port}"
    if durable != "ok":
        return "problem", f"{running}, and its database is failing. Its log says why."
    if disposable != "ok":
        return "warning", f"{running}, and its cache store is failing. Its log says why."
    return "ok", f"{running}, and is ready."


def _lacks_sqlite_file(settings: Settings) -> bool:
    return not settings.postgres_url and not (settings.data_dir / SQLITE_FILE).exists()


def _stores(settings: Settings) -> Iterator[Diagnosis]:
    on_disk = "Check the free space and the owner of the data folder, and that nothing locks it."
    durable_fix = (
        "Check postgres_url, and that it is running." if settings.postgres_url else on_disk
    )
    disposable_fix = "Check redis_url, and that it is running." if settings.redis_url else on_disk
    try:
        storage = Storage(settings)
    except ProxyError as error:
        yield _problem("database", error, durable_fix)
        return
    with storage:
        yield _finding("data folder", lambda: _folder(settings))
        yield _finding("database", lambda: _database(storage), durable_fix)
        yield _finding("cache store", lambda: _disposable(settings, storage), disposable_fix)
        yield from _sources(settings, storage)
        yield _finding("access", lambda: _access(settings, storage))


def _folder(settings: Settings) -> _Result:
    folder = settings.data_dir
    if (free := shutil.disk_usage(folder).free) < _LITTLE_SPACE:
        return "warning", f"Only {free >> 20:,} MB are free for {folder}. See `ctxmode prune`."
    if folder.stat().st_mode & 0o022:
        return "warning", f"Other users can write to it. Run: chmod 700 {folder}"
    return "ok", f"{folder}, with {free / 2**30:,.1f} GB free."


def _database(storage: Storage) -> _Result:
    database = storage.database
    database.verify()
    check_usable(database)
    size = f"{database.size() / 2**20:,.1f} MB"
    return "ok", f"{database.name} is sound, can be written, and holds {size}."


def _disposable(settings: Settings, storage: Storage) -> _Result:
    storage.disposable(SERVER_STORE).check()
    if settings.postgres_url and not settings.redis_url:
        return "warning", "Machines share no summaries or rate limits until redis_url is set."
    return "ok", f"{'Redis' if settings.redis_url else 'Its folders'} can be written."


def _sources(settings: Settings, storage: Storage) -> Iterator[Diagnosis]:
    try:
        sources = open_sources(settings, storage, {})
    except ProxyError as error:
        yield _problem("sources", error, "")
        return
    yield Diagnosis("sources", "ok", f"{', '.join(sources)}.")
    for name, source in sources.items():
        if isinstance(source, ProviderSource):
            yield _finding(f"provider {name}", partial(_provider, source))


def _provider(source: ProviderSource) -> _Result:
    documents = source.inspect()
    read = sum(bool(each.text) for each in documents)
    if unread := unread_among(documents):
        return "warning", f"Documents read: {read}. Left out: {', '.join(unread)}."
    return ("ok", f"Documents read: {read}.") if read else ("warning", "It is empty.")


def _access(settings: Settings, storage: Storage) -> _Result:
    check_exposure(settings, storage)
    keys = storage.client_keys.all().values()
    if live := sum(not key.revoked for key in keys):
        return "ok", f"Callers need a client key ({live} in use)."
    if keys:
        return "problem", "Every client key is revoked. Run: ctxmode keys add NAME"
    if is_loopback(settings.host):
        return "ok", "Only this machine can call."
    return "warning", f"Anyone who reaches {settings.host} can call. See `ctxmode keys`."


def _upstream(route: Route, own_key: str) -> _Result:
    if route.options.provider:
        route.check_key()
        return "ok", f"Not called: it is reached through LiteLLM ({route.options.provider})."
    headers = {"anthropic-version": "2023-06-01"} if "anthropic" in route.address else {}
    signed, _ = route.signed(with_key(headers, own_key), "", "operator")
    status = asyncio.run(_list_models(route, signed))
    answer = f"{route.address} answers {status}"
    if status < 300:
        return "ok", f"{route.address} answers."
    if status not in (401, 403):
        hint = "A base URL usually ends in /v1." if status < 500 else "It may be starting."
        return "warning", f"{answer} when asked for its models. {hint}"
    if route.key:
        return "problem", f"{answer} to the key in {route.options.key_env}. Replace that key."
    if own_key and route.takes_key_of("operator"):
        return "warning", f"{answer} to your key (api_key or OPENAI_API_KEY). Replace that key."
    return "ok", f"{route.address} answers, and wants each caller's key."


async def _list_models(route: Route, signed: Mapping[str, str]) -> int:
    """The status of a call that costs nothing."""
    transport = HttpTransport(_TIMEOUTS, b"doctor")
    try:
        response = await transport.send(Call(route, "models", signed, method="GET"))
        response.close()
    finally:
        await transport.close()
    return response.status
