"""One-time links, and sessions that the server can end."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx
from playwright.sync_api import expect

from tests.support.proxy import KEY


def call(proxy, method, path, credential):
    """On a connection of its own, so that any worker may get it."""
    headers = {"authorization": f"Bearer {credential}"}
    with httpx.Client(trust_env=False, verify=False) as fresh:
        return fresh.request(method, f"{proxy.url}/admin/{path}", headers=headers)


def sign_in(proxy, credential):
    return call(proxy, "POST", "sign-in", credential).json().get("session")


def statuses(proxy, credential):
    return {call(proxy, "GET", "modes", credential).status_code for _ in range(10)}


def new_link(proxy):
    return proxy.command("ui", "--port", proxy.port).strip()


def test_a_link_starts_one_session_which_every_worker_holds_and_ends(start_proxy):
    proxy = start_proxy("--workers", "2")
    [code] = re.findall(r"#link=(\w+)", proxy.log)
    assert statuses(proxy, code) == {401}
    with ThreadPoolExecutor(8) as pool:
        [session] = filter(None, pool.map(lambda _: sign_in(proxy, code), range(8)))
    assert statuses(proxy, session) == {200}
    assert not sign_in(proxy, session), "a session cannot prolong itself"
    call(proxy, "POST", "sign-out", session)
    assert statuses(proxy, session) == {401}


def test_the_operator_ends_all_sessions_by_a_command_or_a_new_token(start_proxy):
    proxy = start_proxy(env={"CTXMODE_ADMIN_TOKEN": "first-token-0123456789"})
    assert "#link" not in proxy.log
    session, unused = sign_in(proxy, "first-token-0123456789"), new_link(proxy)
    assert proxy.command("ui", "--sign-out") == "Sessions ended: 1\n"
    assert statuses(proxy, session) == {401} and not sign_in(proxy, unused.partition("=")[2])

    session = sign_in(proxy, "first-token-0123456789")
    proxy.env["CTXMODE_ADMIN_TOKEN"] = "second-token-0123456789"
    proxy.restart()
    assert statuses(proxy, session) == {401}


def test_tabs_sign_in_and_out_together_and_a_used_link_opens_nothing(blank, proxy):
    other, link = blank.context.new_page(), new_link(proxy)
    other.goto(proxy.url)
    expect(other.get_by_label("Admin token")).to_be_visible()
    blank.goto(link)
    expect(other.get_by_role("searchbox")).to_be_visible()
    assert blank.url == f"{proxy.url}/ui/#/"
    session = blank.evaluate("localStorage.getItem('ctxmode-session')")

    blank.get_by_role("button", name="Sign out").click()
    expect(other.get_by_label("Admin token")).to_be_visible()
    assert statuses(proxy, session) == {401}
    blank.goto(link)
    expect(blank.get_by_role("alert")).to_contain_text("has been used")


def test_the_token_signs_in_and_is_not_kept(blank, proxy):
    def enter(text):
        blank.get_by_label("Admin token").fill(text)
        blank.keyboard.press("Enter")

    blank.goto(f"{proxy.url}/ui/#/savings")
    enter(KEY)
    expect(blank.get_by_role("alert")).to_contain_text("not the admin token")
    enter(proxy.token)
    expect(blank.get_by_role("button", name="Sign out")).to_be_visible()
    assert blank.url.endswith("#/savings")
    assert proxy.token not in blank.evaluate("JSON.stringify([localStorage, sessionStorage])")

    proxy.command("ui", "--sign-out")
    blank.get_by_role("link", name="Requests").click()
    expect(blank.get_by_role("alert")).to_contain_text("session has ended")
