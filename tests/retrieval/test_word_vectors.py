"""Matching across languages, with a tiny model that a hub on loopback serves."""

import asyncio
import hashlib
import json
import os
import threading
import time
from pathlib import Path

import pytest
from aiohttp import web

from proxy.retrieval.vector_files import VectorFiles, VectorsUnavailable
from tests.support.languages import english_talk, tiny_model
from tests.support.messages import assistant, text_of, tokens, user
from tests.support.proxy import eventually, run
from tests.support.upstream import Upstream

# Nothing but its meaning marks it out: it is a reply, as long as the others.
REMARK = "The dog of the house is called Bello and it is in the yard of the house as it was then."
HISTORY = [*english_talk(40), user("Go on."), assistant(REMARK), *english_talk(40, seed=1)]
ASKED = [*HISTORY, user("狗 叫 什么？")]
MODEL_FILES = tiny_model()


class Hub(Upstream):
    """Serves the tiny model as the Hugging Face hub would, once `open` is set."""

    def __init__(self):
        super().__init__()
        self.open, self.files, self.respond = threading.Event(), MODEL_FILES, self._file

    @property
    def downloads(self):
        paths = [call.path for call in self.calls if call.method == "GET"]
        return [Path(path).name for path in paths if "/resolve/" in path]

    async def _file(self, call):
        await asyncio.to_thread(self.open.wait, 60)
        if (data := self.files.get(Path(call.path).name)) is None:
            return web.Response(status=404)
        headers = {"etag": hashlib.sha256(data).hexdigest(), "x-repo-commit": "0" * 40}
        return web.Response(body=data, headers=headers)


@pytest.fixture
def hub():
    server = Hub()
    yield server
    server.open.set()
    server.stop()


@pytest.fixture
def env(hub, tmp_path):
    return {
        "HF_ENDPOINT": hub.url.removesuffix("/v1"),
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "CTXMODE_WORD_VECTORS__ENABLED": "true",
        "CTXMODE_WORD_VECTORS__CACHE_DIR": str(tmp_path / "cache"),
    }


def ask(proxy, messages=ASKED):
    """What was recalled, and the warning."""
    reply = proxy.chat(messages, mode="budget", budget=600, headers={"connection": "close"})
    assert 450 < tokens(reply.sent) <= 600
    return text_of(reply.sent[-1]), reply.headers.get("x-context-warning", "")


def model_folder(path):
    path.mkdir()
    for name, data in MODEL_FILES.items():
        (path / name).write_bytes(data)
    return path


def test_they_are_fetched_once_on_first_need_and_no_request_waits(start_proxy, hub, env):
    proxy = start_proxy("--workers", "2", env=env, config={"log_format": "json"})
    chinese = [user(f"我们今天在第{n}号房间开会，讨论了很多事情。") for n in range(100)]
    for messages in (
        [*HISTORY, user("What is my cat's name?")],
        [*chinese, user("我的狗叫什么？")],
    ):
        reply = proxy.chat(messages, mode="budget", budget=600)
        assert "x-context-warning" not in reply.headers
    assert not hub.calls

    for _ in range(6):
        recalled, warning = ask(proxy)
        assert REMARK not in recalled
        assert "another language" in warning
        assert "being fetched" in warning
    hub.open.set()
    eventually(lambda: not ask(proxy)[1], 60)
    for _ in range(6):
        assert REMARK in ask(proxy)[0]
    assert sorted(hub.downloads) == sorted(MODEL_FILES)
    after_start = proxy.log[proxy.log.index('{"source"') :]
    assert all(json.loads(line) for line in after_start.splitlines())


def test_a_failure_is_logged_and_the_hub_is_left_alone(start_proxy, hub, env):
    hub.files = {}
    hub.open.set()
    proxy = start_proxy(env=env)
    eventually(lambda: "fetching them failed" in ask(proxy)[1], 60)
    calls = len(hub.calls)
    assert "fetching them failed" in ask(proxy)[1]
    assert len(hub.calls) == calls
    eventually(lambda: "404" in proxy.log)
    assert "404" in run("download", env=env).stderr.decode()

    hub.files = MODEL_FILES
    assert run("download", env=env).returncode == 0
    assert REMARK in ask(proxy)[0]


def test_each_failure_doubles_the_pause(tmp_path):
    files = VectorFiles("unused", tmp_path / "missing", tmp_path)
    for pause in (60, 120, 240):
        with files.lock(), pytest.raises(VectorsUnavailable, match="missing"):
            files.fetch()
        for age, paused in ((pause - 20, True), (pause + 1, False)):
            os.utime(files.folder / "failures.txt", (time.time() - age,) * 2)
            assert files.is_paused == paused


def test_a_named_folder_needs_no_hub_and_what_download_made_can_be_named(
    start_proxy, hub, env, tmp_path
):
    source = {"CTXMODE_WORD_VECTORS__FOLDER": str(model_folder(tmp_path / "model"))}
    printed = run("download", env=env | source).stdout.decode()
    made = Path(printed.partition(" in ")[2].strip()).rename(tmp_path / "copied")
    named = env | {"CTXMODE_WORD_VECTORS__FOLDER": str(made)}
    table = (made / "vectors.npy").read_bytes()
    proxy = start_proxy(env=named)

    (made / "vectors.npy").write_bytes(table[:200])
    assert "cannot be used" in ask(proxy)[1]
    assert "damaged" in run("download", env=named).stderr.decode()
    (made / "vectors.npy").write_bytes(table)
    recalled, warning = ask(proxy)
    assert REMARK in recalled
    assert not warning
    assert not hub.calls


def test_turned_off_they_are_never_fetched(start_proxy, hub, env):
    off = env | {"CTXMODE_WORD_VECTORS__ENABLED": "false"}
    assert "`word_vectors.enabled` is false" in ask(start_proxy(env=off))[1]
    assert run("download", env=off).returncode == 1
    assert not hub.calls


def test_deep_finds_a_documents_passage_in_another_language(start_proxy, env, tmp_path):
    document = "\n\n".join(text_of(message) for message in HISTORY if len(text_of(message)) > 20)
    asked = [user(f"{document}\n\n狗 叫 什么？")]
    assert REMARK not in text_of(start_proxy().chat(asked, mode="deep", budget=500).sent[-1])
    proxy = start_proxy(
        env=env | {"CTXMODE_WORD_VECTORS__FOLDER": str(model_folder(tmp_path / "m"))}
    )
    eventually(lambda: REMARK in text_of(proxy.chat(asked, mode="deep", budget=500).sent[-1]))
