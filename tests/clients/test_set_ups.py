"""`ctxmode run` finds the upstream in each real client's own settings, and leaves them alone."""

import base64
import json
import time

import pytest

from tests.clients.drivers import MADE_UP_KEY, Aider, ClaudeCode, Codex, Opencode, write
from tests.clients.story import Step, Turn
from tests.clients.workplace import Workplace

pytestmark = pytest.mark.clients

GREETING = Turn("Say hello.", (Step(words="Hello."),))


@pytest.fixture
def open_workplace(tmp_path):
    opened = []

    def open_one(driver_type):
        opened.append(place := Workplace(tmp_path, driver_type))
        place.model.window = 1_000_000
        place.options = []
        # A call that went by way of this would fail.
        place.variables |= dict.fromkeys(("HTTP_PROXY", "http_proxy"), "http://127.0.0.1:9")
        place.variables["NO_PROXY"] = place.upstream.url.split("/")[2]
        return place

    yield open_one
    for place in opened:
        place.upstream.stop()


def greet(place, file=None, settings=""):
    """Check that one request comes through the proxy, and give what the upstream saw of it."""
    if file:
        write(place.home / file, settings)
    done = place.play(GREETING)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Hello." in done.stdout
    records = place.records()
    assert len(records) == len(place.model.seen)
    assert {(each["tenant"], each["upstream"]) for each in records} == {("run", place.upstream.url)}
    if file:
        assert (place.home / file).read_text() == settings
    headers = place.model.seen[-1].call.headers
    assert "x-ctxmode-ticket" not in headers
    return headers


def test_claude_code_with_a_base_url_in_the_environment(open_workplace):
    place = open_workplace(ClaudeCode)
    place.variables["ANTHROPIC_BASE_URL"] = place.upstream.url.removesuffix("/v1")
    assert greet(place)["x-api-key"] == place.variables["ANTHROPIC_API_KEY"]


def test_claude_code_with_a_base_url_in_its_settings(open_workplace):
    place = open_workplace(ClaudeCode)
    place.variables["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    given = {"ANTHROPIC_BASE_URL": place.upstream.url.removesuffix("/v1")}
    given["ANTHROPIC_AUTH_TOKEN"] = "made-up-token"
    headers = greet(place, ".claude/settings.json", json.dumps({"env": given}))
    assert headers["authorization"] == "Bearer made-up-token"


def test_codex_with_a_provider_of_its_own(open_workplace):
    place = open_workplace(Codex)
    place.variables["MY_KEY"] = "made-up"
    settings = (
        f'model_provider = "mine"\n[model_providers.mine]\nname = "Mine"\nenv_key = "MY_KEY"\n'
        f'base_url = "{place.upstream.url}"\n'
        f'[projects."{place.project}"]\ntrust_level = "trusted"\n'
    )
    assert greet(place, ".codex/config.toml", settings)["authorization"] == "Bearer made-up"


def test_codex_logged_in_with_chatgpt(open_workplace):
    place = open_workplace(Codex)
    place.options = ["--upstream", place.upstream.url]
    claims = {"exp": int(time.time()) + 86_400, "https://api.openai.com/auth": {}}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims, "unsigned")]
    token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    tokens = {"id_token": token, "access_token": token, "refresh_token": "-", "account_id": "ann"}
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": time.strftime("%FT%TZ")}
    accounts = place.upstream.url.replace("/v1", "/backend-api")
    write(place.home / ".codex/config.toml", f'chatgpt_base_url = "{accounts}"\n')
    headers = greet(place, ".codex/auth.json", json.dumps(login))
    assert (headers["authorization"], headers["chatgpt-account-id"]) == (f"Bearer {token}", "ann")


def test_opencode_with_a_provider_of_its_own(open_workplace):
    greet(open_workplace(Opencode))


def test_aider_with_a_base_url_in_the_environment(open_workplace):
    place = open_workplace(Aider)
    place.variables["OPENAI_API_BASE"] = place.upstream.url
    greet(place)


@pytest.mark.parametrize(
    ("driver_type", "model"),
    [
        (Aider, "anthropic/claude-sonnet-4-5"),
        (Aider, "deepseek/deepseek-chat"),
        (Aider, "openrouter/openai/gpt-4o"),
        (Opencode, "anthropic/claude-sonnet-4-5"),
        (Opencode, "openai/gpt-5"),
    ],
)
def test_each_built_in_provider_comes_through_the_proxy(open_workplace, driver_type, model):
    place = open_workplace(driver_type)
    place.options = ["--upstream", place.upstream.url]
    place.variables[f"{model.partition('/')[0].upper()}_API_KEY"] = MADE_UP_KEY
    command = place.driver.command(GREETING.request, resume=False)
    command[command.index("--model") + 1] = model
    place.start(command, place.driver.typed(GREETING))
    assert {record["state"] for record in place.records()} == {"complete"}
