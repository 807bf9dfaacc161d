"""On one machine, what a command stores reaches the client, or the command says otherwise."""

import pytest

from proxy.core.scope import tenant_of
from proxy.sources.core_items import CoreItems
from tests.support.archive import storage_of
from tests.support.messages import user, whole_text

RULE = ("core", "add", "rules", "Be brief.")


@pytest.fixture
def keyless(start_proxy):
    return start_proxy(env={"OPENAI_API_KEY": ""})


def prompt(proxy, key):
    reply = proxy.chat([user("Hello")], key=key, mode="deep", user="ann")
    proxy.record(reply.id)
    return whole_text(reply.sent)


def test_the_key_none_is_no_key(keyless):
    keyless.command(*RULE)
    keyless.command("memory", "add", "I drive a van.", "--user", "ann")
    assert all(text in prompt(keyless, "none") for text in ("Be brief.", "I drive a van."))
    assert prompt(keyless, "sk-other") == "Hello"


def test_a_command_with_no_key_means_the_only_client(keyless):
    prompt(keyless, "ollama")
    assert keyless.run(*RULE).stderr == b""
    assert "Be brief." in prompt(keyless, "ollama")


@pytest.mark.parametrize(
    "command",
    [RULE, ("memory", "add", "Tall.", "--user", "ann"), ("anchor", "edit", "t", "--ban", "x")],
)
def test_a_command_for_another_key_than_the_clients_warns(start_proxy, command):
    proxy = start_proxy()
    prompt(proxy, "none")
    assert f"--tenant {proxy.record('last')['tenant']}" in proxy.run(*command).stderr.decode()


def test_data_that_was_stored_under_none_stays_in_reach(keyless):
    with storage_of(keyless) as storage:
        CoreItems(storage.database, {}).put(
            tenant_of("none", storage.secret), "", "a", "Old.", None
        )
    keyless.restart()
    assert "Old." in prompt(keyless, "none")
    keyless.command(*RULE)
    assert "Be brief." in prompt(keyless, "none")
