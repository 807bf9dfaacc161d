"""Which upstreams each known client is given. There is no proxy here, and nothing is sent."""

import json
import tomllib
from pathlib import Path

import pytest

from proxy.cli.run.clients import point_at_proxy
from proxy.cli.run.launch import Launch
from proxy.core.errors import ConfigError

OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com/v1"
LOCAL = "http://127.0.0.1:9/v1"
CHATGPT_LOGIN = "echo 'Logged in using ChatGPT' >&2"


class NamingProxy:
    """Its URLs say where they would lead."""

    ticket = "the-ticket"

    def base_url(self, upstream, with_ticket):
        return f"via {upstream}"


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    launches = []

    def prepare(name, *arguments, answer="exit 1", files=None, upstream=None, **variables):
        for path, text in {name: f"#!/bin/sh\n{answer}\n", **(files or {})}.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
        (tmp_path / name).chmod(0o700)
        launch = Launch([str(tmp_path / name), *arguments], variables, NamingProxy(), upstream)
        launches.append(launch)
        point_at_proxy(launch)
        return launch

    yield prepare
    for launch in launches:
        launch.close()


def redirected(launch):
    return {name: url[4:] for name, url in launch.environment.items() if url.startswith("via ")}


def codex_provider(launch):
    ours = [word.removeprefix("--config=") for word in launch.options if "--config=" in word]
    settings = tomllib.loads("\n".join(ours))
    return settings["model_providers"][settings["model_provider"]]


def test_claude_code_goes_to_anthropic_and_its_tools_are_left_alone(prepared):
    launch = prepared("claude", OPENAI_BASE_URL=LOCAL)
    assert redirected(launch) == {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}
    assert launch.arguments == []


def test_claude_codes_settings_are_overridden_for_the_run_only(prepared):
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9/"}})
    with prepared("claude", "-p", files={".claude/settings.json": settings}) as launch:
        flag, file, last = launch.arguments
        assert (flag, last) == ("--settings", "-p")
        override = json.loads(Path(file).read_text())
        assert override == {"env": {"ANTHROPIC_BASE_URL": "via http://127.0.0.1:9"}}
    assert not Path(file).exists()


@pytest.mark.parametrize("name", ["OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"])
def test_a_base_url_in_an_env_file_is_neither_overruled_nor_trusted(prepared, name):
    files = {".env": f"\ufeffexport {name}='{LOCAL}'\r\nOPENAI_API_KEY=for-that-server\r\n"}
    with pytest.raises(ConfigError, match=f".env sets {name}"):
        prepared("app", files=files)
    assert redirected(prepared("app", files=files, upstream=LOCAL))["OPENAI_BASE_URL"] == LOCAL
    assert redirected(prepared("app", files=files, **{name: LOCAL}))[name] == LOCAL


def test_an_env_file_with_the_usual_base_url_is_no_obstacle(prepared):
    launch = prepared("app", files={".env": "OPENAI_BASE_URL=https://api.openai.com/v1/\nA=b"})
    assert redirected(launch)["OPENAI_BASE_URL"] == "https://api.openai.com/v1"


def test_aiders_own_env_file_can_still_win(prepared):
    # LiteLLM prefers OPENAI_BASE_URL, which would send the file's key to OpenAI.
    assert "OPENAI_BASE_URL" not in prepared("aider").environment
    found = redirected(prepared("aider", OPENAI_BASE_URL=LOCAL))
    assert found["OPENAI_BASE_URL"] == found["OPENAI_API_BASE"] == LOCAL


@pytest.mark.parametrize(
    ("answer", "variables", "expected"),
    [
        (CHATGPT_LOGIN, {"OPENAI_BASE_URL": LOCAL}, "https://chatgpt.com/backend-api/codex"),
        (CHATGPT_LOGIN, {"CODEX_API_KEY": "made-up"}, OPENAI),
        ("echo 'Logged in using an API key'", {}, OPENAI),
        ("exit 1", {"OPENAI_API_KEY": "made-up"}, OPENAI),
        ("exit 1", {"OPENAI_BASE_URL": LOCAL}, LOCAL),
    ],
)
def test_codex_goes_where_its_login_is_for(prepared, answer, variables, expected):
    launch = prepared("codex", "exec", "--", "-c", answer=answer, **variables)
    provider = codex_provider(launch)
    assert provider["base_url"] == f"via {expected}"
    assert (provider["name"] == "OpenAI") == (expected != LOCAL)
    assert launch.arguments[-2:] == ["--", "-c"]
    assert launch.environment[provider["env_http_headers"]["x-ctxmode-ticket"]] == "the-ticket"
    assert "the-ticket" not in str(launch.arguments)


@pytest.mark.parametrize("choice", [("-p", "home"), ("-c", "model_provider=mine")])
def test_codex_keeps_a_provider_of_the_users(prepared, choice):
    files = {
        ".codex/config.toml": f'model_providers.mine.base_url = "{LOCAL}"',
        ".codex/home.config.toml": 'model_provider = "mine"',
    }
    provider = codex_provider(prepared("codex", *choice, files=files))
    assert provider["base_url"] == f"via {LOCAL}"
    assert provider.keys() == {"base_url", "env_http_headers", "supports_websockets"}


@pytest.mark.parametrize(("arguments", "advice"), [((), "codex login"), (("--oss",), "--upstream")])
def test_codex_is_not_started_with_nowhere_to_go(prepared, arguments, advice):
    with pytest.raises(ConfigError, match=advice):
        prepared("codex", *arguments)


def test_opencode_keeps_its_overrides_and_providers_of_other_dialects(prepared):
    providers = {
        "local": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": LOCAL}},
        "signed": {"npm": "@ai-sdk/amazon-bedrock", "options": {"baseURL": LOCAL}},
    }
    answer = f"echo '{json.dumps({'provider': providers})}'"
    launch = prepared("opencode", answer=answer, OPENCODE_CONFIG_CONTENT='{"theme": "plain"}')
    assert json.loads(launch.environment["OPENCODE_CONFIG_CONTENT"]) == {
        "theme": "plain",
        "provider": {"local": {"options": {"baseURL": f"via {LOCAL}"}}},
    }
    assert redirected(launch) == {"OPENAI_BASE_URL": OPENAI, "ANTHROPIC_BASE_URL": ANTHROPIC}
