import json
import socket

import openai
import pytest

from proxy.app.storage import Storage
from proxy.core.errors import BadRequest, ConfigError
from proxy.server.startup import check_exposure
from proxy.settings import Settings
from tests.support.archive import everything_in, records, storage_of
from tests.support.messages import MODEL, user
from tests.support.proxy import KEY, eventually, run

HELLO = [user("Hello")]
HOLDING = {"*": {"key_env": "HELD_KEY"}}


def test_the_life_of_a_client_key(start_proxy, upstream):
    held = "sk-held-0123456789"
    proxy = start_proxy(config={"routes": HOLDING}, env={"HELD_KEY": held})
    old = proxy.command("keys", "add", "support").strip()
    assert proxy.chat(HELLO, key=old).status == 200
    assert upstream.calls[-1].headers["authorization"] == f"Bearer {held}"

    with pytest.raises(openai.AuthenticationError, match="only its own client keys"):
        proxy.sdk().chat.completions.create(model=MODEL, messages=HELLO)
    assert proxy.http.get("/v1/models").status_code == 401
    assert proxy.chat(HELLO, key=old[:-1] + "x").status == 401

    new = proxy.command("keys", "add", "support", "--rate", "5").strip()
    replies = [proxy.chat(HELLO, key=new) for _ in range(12)]
    assert [reply.status for reply in replies] == [200] * 5 + [429] * 7
    assert 1 <= int(replies[-1].headers["retry-after"]) <= 60
    assert proxy.http.get("/v1/models", headers={"x-api-key": old}).status_code == 200

    for listed in json.loads(proxy.command("keys", "list", "--json")):
        proxy.command("keys", "revoke", listed["id"])
    eventually(lambda: proxy.chat(HELLO, key=old).status == 401)
    assert proxy.chat(HELLO, key=KEY).status == 401, "revoking the last key let everyone in"

    with storage_of(proxy) as storage:
        assert {record.tenant for record in records(storage)} == {"support"}
    seen = everything_in(proxy.data_dir) + proxy.log.encode()
    assert not any(key.encode() in seen for key in (old, new, held))
    assert "ctxk-" not in repr([call.headers for call in upstream.calls + upstream.probes])


def test_a_client_key_of_another_installation_does_not_go_upstream(proxy):
    reply = proxy.chat(HELLO, key="ctxk-01234567-" + "a" * 48)
    assert (reply.status, reply.forwarded) == (401, None)


def test_a_client_key_in_the_shell_does_not_go_upstream(start_proxy, upstream):
    proxy = start_proxy(env={"OPENAI_API_KEY": "ctxk-01234567-" + "a" * 48})
    proxy.run("doctor", "--port", proxy.port)
    proxy.command("chat", "--model", "gpt-4o", input=b"Hello\n")
    assert upstream.calls
    assert "ctxk-" not in repr([call.headers for call in upstream.calls + upstream.probes])


def test_a_held_key_beyond_loopback_needs_client_keys(tmp_path, upstream):
    (config := tmp_path / "config.yaml").write_text(json.dumps({"routes": HOLDING}))
    options = ["--config", config, "--data-dir", tmp_path, "--upstream", upstream.url]
    # The port is taken, so nothing would listen even if the check let it.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options += ["--host", "0.0.0.0", "--port", taken.getsockname()[1]]
        done = run("serve", *options, env={"HELD_KEY": "sk-held"})
    assert done.returncode == 1 and b"ctxmode keys add" in done.stderr

    exposed = Settings(host="0.0.0.0", routes=HOLDING, data_dir=tmp_path, upstream=upstream.url)
    with Storage(exposed) as storage:
        storage.client_keys.add("support")
        check_exposure(exposed, storage)
        storage.client_keys.clear()
        with pytest.raises(ConfigError):
            check_exposure(exposed, storage)


def test_commands_act_for_the_only_tenant_or_ask_which(storage):
    storage.client_keys.add("support")
    assert storage.tenant() == "support"
    _, key = storage.client_keys.add("客服", rate=5)
    with pytest.raises(BadRequest, match="--tenant: support, 客服"):
        storage.tenant()
    storage.client_keys.limit(key.id, None)
    assert [each.rate for each in storage.client_keys.all().values()] == [None, None]
    with pytest.raises(BadRequest, match="name"):
        storage.client_keys.add("a/b")
