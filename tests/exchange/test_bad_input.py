"""Bad requests and bad settings get an error that names the cause."""

import json
import socket

import openai
import pytest

from proxy.core.errors import ConfigError
from proxy.settings import load_settings
from tests.support.messages import MODEL, user
from tests.support.proxy import free_port, run

HELLO = [user("Hello")]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"model":', "not valid JSON"),
        (b"[1]", "must be a JSON object"),
        (b'{"model":"m"}', "`messages` must be a list"),
        (b'{"messages":"hello"}', "`messages` must be a list"),
        (b'{"messages":[]}', "at least one message"),
        (b'{"messages":[{"role":"user"},"hello"]}', "messages[1]"),
        (b'{"messages":[{"content":"hello"}]}', "role"),
        (b'{"messages":[{"role":"user","content":7}]}', "messages[0].content"),
        (b'{"messages":[{"role":"user","content":"\xff"}]}', "UTF-8"),
        (b'{"model":7,"messages":[{"role":"user"}]}', "`model`"),
        (b'{"max_tokens":"many","messages":[{"role":"user"}]}', "`max_tokens`"),
        (b'{"messages":' + b"[" * 900_000, "nested"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_body(proxy, body, cause):
    reply = proxy.post(body, mode="window")
    assert (reply.status, reply.forwarded) == (400, None)
    assert reply.error["type"] == "invalid_request_error"
    assert cause in reply.error["message"]


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"mode": "widnow"}, "window"),
        ({"mode": "lean, window"}, "Name one mode"),
        ({"budget": "lots"}, "X-Context-Budget"),
        ({"budget": "0"}, "X-Context-Budget"),
        ({"budget": "-5"}, "X-Context-Budget"),
        ({"turns": "1.5"}, "X-Context-Turns"),
        ({"user": "u" * 300}, "user id"),
    ],
)
def test_a_bad_header_raises_in_the_sdk(proxy, upstream, context, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        proxy.sdk(**context).chat.completions.create(model=MODEL, messages=HELLO)
    assert not upstream.calls


def test_a_base_url_without_v1_says_so(proxy):
    with pytest.raises(openai.NotFoundError, match="must end in /v1"):
        proxy.sdk(path="").chat.completions.create(model=MODEL, messages=HELLO)


def test_a_body_over_the_limit_is_refused_before_it_is_read(proxy):
    with socket.create_connection(("127.0.0.1", proxy.port), timeout=10) as connection:
        head = "POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 70000000\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_the_limit_can_be_set_and_holds_for_a_body_of_unknown_length(start_proxy):
    proxy = start_proxy(env={"CTXMODE_MAX_BODY_MB": "0.01"})
    body = json.dumps({"model": MODEL, "messages": [user("x" * 20_000)]}).encode()
    reply = proxy.post(iter([body[:9000], body[9000:]]))
    assert (reply.status, reply.error["code"]) == (413, "request_too_large")
    assert proxy.chat(HELLO).status == 200


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot: 1", "prot: unknown key"),
        ("timeouts: {silence: soon}", "timeouts.silence"),
        ("upstream: localhost:8080", "upstream: expected a base URL"),
        ("models: {a: {window: big}}", "models.a.window"),
        ("mode: widnow", "mode: Unknown mode"),
        ("modes: {mine: {steps: [trim]}}", "modes.mine: steps.0: unknown step 'trim'"),
        ("modes: {mine: {steps: [cut: {low: 7}]}}", "cut: low"),
        ("modes: {mine: {shares: {history: 0.9}}}", "must add up to 1"),
        ("modes: {a: {extends: b}, b: {extends: a}}", "leads back"),
        ("modes: {mine: {steps: [cut, recall]}}", "`recall` must follow"),
        ("modes: {mine: {sources: memory}}", "sources: expected a list"),
        ("modes: {a: {}}\nmodes: {b: {}}", "line 2: `modes` is given twice"),
        ("port: 1\n  host: [", "line 2"),
    ],
)
def test_a_bad_config_stops_start_up_naming_the_file_and_key(tmp_path, text, cause):
    file = tmp_path / "mine.yaml"
    file.write_text(text)
    options = ("--upstream", "http://127.0.0.1:9/v1", "--data-dir", tmp_path / "data")
    done = run("serve", "--config", file, *options)
    assert done.returncode == 1
    assert f"{file}: " in done.stderr.decode()
    assert cause in done.stderr.decode()
    assert b"Traceback" not in done.stderr


def test_an_upstream_at_the_proxys_own_address_stops_start_up(tmp_path):
    port = free_port()
    done = run(
        "serve", "--port", port, "--upstream", f"http://localhost:{port}/v1", "--data-dir", tmp_path
    )
    assert done.returncode == 1
    assert b"own address" in done.stderr


def test_flags_win_over_variables_and_variables_over_the_file(tmp_path, monkeypatch):
    file = tmp_path / "mine.yaml"
    file.write_text("port: 1\nworkers: 1\nmode: off\ntimeouts: {connect: 3, silence: 3}")
    for name, value in {"PORT": "2", "WORKERS": "2", "TIMEOUTS__SILENCE": "2"}.items():
        monkeypatch.setenv(f"CTXMODE_{name}", value)
    settings = load_settings(config=file, port=3)
    assert (settings.port, settings.workers, settings.mode) == (3, 2, "off")
    assert (settings.timeouts.connect, settings.timeouts.silence) == (3, 2)

    monkeypatch.setenv("CTXMODE_PORT", "many")
    with pytest.raises(ConfigError, match=r"CTXMODE_\* variables: port"):
        load_settings(config=file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    file = tmp_path / "mine.yaml"
    file.write_bytes("# 设置\r\nport: 9\r\n\r\nmodels:\r\n".encode(encoding))
    assert load_settings(config=file).port == 9
