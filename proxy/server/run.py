"""Starting the server."""

import contextlib
import functools
import math
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from proxy.app.logs import configure_logs
from proxy.core.memo import Memo
from proxy.server import metrics
from proxy.server.memory import default_scale, tune_allocator, tune_workers_allocator
from proxy.server.protocol import GuardedProtocol
from proxy.server.startup import check_startup
from proxy.settings import Settings

__all__ = ["check_startup", "prepare_process", "serve", "server_config"]


def serve(settings: Settings) -> None:
    configure_logs(style=settings.log_format)
    _allow_many_connections()
    config = server_config(settings, functools.partial(_start_worker, settings))
    if settings.workers > 1:
        tune_workers_allocator()
        with _shared_metrics(settings):
            Multiprocess(config, sockets=[config.bind_socket()]).run()
    else:
        uvicorn.Server(config).run()


def server_config(
    settings: Settings,
    make_application: Callable[[], ASGIApp],
    lifespan: Literal["auto", "off"] = "auto",
) -> uvicorn.Config:
    return uvicorn.Config(
        make_application,
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        lifespan=lifespan,
        http=GuardedProtocol,
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        # Longer than SDKs keep an idle connection, so that they are the ones to close it.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=math.ceil(settings.drain_timeout),
        # A worker that is busy starting, or reading a giant request, is not a dead one.
        timeout_worker_healthcheck=60,
    )


def prepare_process(settings: Settings) -> None:
    """Apply the settings that hold for the whole of a process that serves."""
    configure_logs(style=settings.log_format, watchers=[metrics.count_fault])
    Memo.scale = settings.working_memory or default_scale(settings.workers)
    GuardedProtocol.patience = settings.client_timeout
    # While a thread plans a large request, the event loop gets its turn back sooner.
    sys.setswitchinterval(0.001)
    tune_allocator()


def _allow_many_connections() -> None:
    """A stream takes two sockets, and the usual allowance of 1,024 files would end at 500."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


@contextlib.contextmanager
def _shared_metrics(settings: Settings) -> Iterator[None]:
    """Workers count in files, so that whichever is asked can give the sums."""
    # In memory if possible: writing to a mapped file on a full disk kills the process.
    parent = Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir())
    prefix = f"ctxmode-{settings.host}-{settings.port}-".replace(":", "_")
    for left_by_a_crash in parent.glob(f"{prefix}*"):
        shutil.rmtree(left_by_a_crash, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as folder:
        os.environ[metrics.SHARED_FOLDER] = folder
        yield


def _start_worker(settings: Settings) -> ASGIApp:
    # A supervisor of several workers never needs this, and is smaller without it.
    from proxy.server.application import Application

    prepare_process(settings)
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    return Application(settings)


def _end_with_supervisor() -> None:
    """If it is killed, its workers drain and go. Otherwise they would keep the port for ever."""
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        signal.raise_signal(signal.SIGTERM)
