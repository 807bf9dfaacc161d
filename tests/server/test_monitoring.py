import json
import signal
import socket

import httpx
import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from proxy.server.diagnosis import diagnose
from proxy.settings import Settings
from tests.support.messages import user
from tests.support.proxy import eventually, free_port, run


def total(text, name, **labels):
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    named = (each for each in samples if each.name == f"ctxmode_{name}")
    return sum(each.value for each in named if labels.items() <= each.labels.items())


def test_metrics_and_json_logs_cover_all_workers(start_proxy):
    proxy = start_proxy("--workers", "2", config={"log_format": "json"})
    alone = {"connection": "close"}  # so that either worker may get each request
    replies = [proxy.chat([user("Hi")], {"model": f"m{n}\n"}, headers=alone) for n in range(40)]
    for _ in range(2):
        proxy.chat([user("What is the capital of France?")], mode="cache")
    assert proxy.chat([user("Hi")], mode="made-up").status == 400
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        client.sendall(b"Not HTTP\r\n\r\n")
        client.recv(1)

    def scrape():
        return proxy.http.get("/metrics", headers=alone).text

    eventually(lambda: total(scrape(), "requests_total", state="complete") == 42)
    for text in (scrape() for _ in range(5)):
        assert total(text, "added_latency_seconds_count", mode="full") == 40
        assert total(text, "tokens_total", kind="output", mode="full") == 40 * 3
        assert total(text, "cache_lookups_total", result="hit-exact") == 1
        assert total(text, "error_responses_total", status="400") == 1
        assert total(text, "faults_total", event="library message") == 1
        assert "made-up" not in text and "m39" not in text
    assert proxy.http.get("/readyz").json()["status"] == "ok"

    lines = [json.loads(line) for line in proxy.log.splitlines() if line.startswith("{")]
    assert {reply.id for reply in replies} <= {line.get("id") for line in lines}
    assert all(line.keys() >= {"time", "level", "event"} for line in lines)

    def has_stopped():
        try:
            scrape()
        except httpx.TransportError:
            return True

    proxy.process.send_signal(signal.SIGKILL)  # the supervisor alone
    eventually(has_stopped)


def test_doctor_passes_a_sound_setup(tmp_path, upstream):
    done = run("doctor", "--upstream", upstream.url, "--port", free_port(), "--data-dir", tmp_path)
    assert done.returncode == 0
    assert [line.split()[0] for line in done.stdout.splitlines()] == [b"ok"] * 8
    assert [call.path for call in upstream.calls] == ["/v1/models"]


@pytest.mark.parametrize(
    ("given", "check", "advice"),
    [
        ({"mode": "windoe"}, "config", "window"),
        ({"upstream": "http://127.0.0.1:{}/v1"}, "upstream", "Check its URL"),
        ({"redis_url": "redis://:hunter2@127.0.0.1:{}"}, "cache store", "redis_url"),
        ({"redis_url": "hunter2"}, "cache store", "redis_url"),
        ({"postgres_url": "postgresql://me:hunter2@127.0.0.1:{}/x"}, "database", "postgres_url"),
        ({"postgres_url": "hunter2"}, "database", "postgres_url"),
        ({"routes": {"big": {"key_env": "UNSET_KEY"}}}, "route big", "UNSET_KEY"),
        ({"api_key": "hunter2"}, "upstream", "Replace that key"),
    ],
)
def test_doctor_says_what_to_fix(tmp_path, upstream, given, check, advice):
    async def refuse(call):
        return web.json_response({}, status=401)

    upstream.respond = refuse
    given = {k: v.format(free_port()) if isinstance(v, str) else v for k, v in given.items()}
    usual = {"upstream": upstream.url, "data_dir": tmp_path, "port": free_port()}
    findings = {finding.check: finding for finding in diagnose(Settings(**usual | given))}
    assert findings[check].verdict != "ok"
    assert advice in findings[check].detail
    assert "hunter2" not in repr(findings)
