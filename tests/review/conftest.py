import os
import re
import secrets
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import FLAGS
from tests.support.proxy import Proxy, eventually

TOKEN = "admin-test-0123456789abcdef"


class Inspected(Proxy):
    token = TOKEN

    def admin(self, path, body=None, **query):
        headers = {"authorization": f"Bearer {TOKEN}"}
        method = "GET" if body is None else "POST"
        return self.http.request(method, f"/admin/{path}", params=query, json=body, headers=headers)

    def get(self, path, body=None, **query):
        response = self.admin(path, body, **query)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, *arguments, **options):
        """Returns once the archive has the outcome too."""
        reply = super().post(*arguments, **options)

        def ended():
            rows = self.get("requests", limit=20)["requests"]
            return any(row["id"] == reply.id and row["state"] != "open" for row in rows)

        eventually(ended)
        return reply


@pytest.fixture(scope="package")
def _inspected(_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspected")
    config = {"archive": {"allow_opt_out": True}}
    proxy = Inspected(_server, folder, config=config, env={"CTXMODE_ADMIN_TOKEN": TOKEN})
    yield proxy
    proxy.stop()


@pytest.fixture
def proxy(_inspected, upstream):
    return _inspected


@pytest.fixture
def task():
    """A name by which a test finds its own records in the shared archive."""
    return secrets.token_hex(6)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def blank(browser):
    """A tab that must see no script error and no breach of the content policy."""
    page, faults = browser.new_context().new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    expect.set_options(timeout=15_000)
    yield page
    page.context.close()
    assert not [fault for fault in faults if not re.search("status of 40[01]", str(fault))]


@pytest.fixture
def visit(blank, proxy):
    """Opens an address in a tab that is signed in."""
    session = proxy.get("sign-in", {})["session"]
    blank.goto(f"{proxy.url}/ui/")
    blank.evaluate("session => localStorage.setItem('ctxmode-session', session)", session)
    blank.goto("about:blank")

    def go(address):
        blank.goto(f"{proxy.url}/ui/#{address}")
        return blank

    return go
