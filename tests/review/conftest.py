import secrets

import pytest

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
    proxy = Inspected(_server, folder, env={"CTXMODE_ADMIN_TOKEN": TOKEN})
    yield proxy
    proxy.stop()


@pytest.fixture
def proxy(_inspected, upstream):
    return _inspected


@pytest.fixture
def task():
    """A name by which a test finds its own records in the shared archive."""
    return secrets.token_hex(6)
