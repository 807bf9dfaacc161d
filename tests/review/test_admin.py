"""`/admin` opens to its token alone."""

import re

import httpx
from fastapi.routing import iter_route_contexts

from proxy.server.routes.admin import router
from tests.review.story import FACT, STORY, reading_model
from tests.support.messages import user
from tests.support.proxy import KEY


def test_every_route_needs_the_admin_token(proxy):
    record = proxy.chat([user("Hello")]).id
    for route in iter_route_contexts(router.routes):
        path = route.path.format(name=record, side="sent", number=1)
        for headers in ({}, {"authorization": f"Bearer {KEY}"}, {"authorization": "Bearer"}):
            response = proxy.http.request(next(iter(route.methods)), path, headers=headers)
            assert response.status_code == 401, path
    assert proxy.admin("requests").headers["cache-control"] == "no-store"
    assert proxy.token not in proxy.log


def test_a_generated_token_is_printed_and_holds_on_every_worker(start_proxy):
    proxy = start_proxy("--workers", "2")
    [token] = re.findall(r"Admin API Bearer (\w+)", proxy.log)
    headers = {"authorization": f"Bearer {token}"}
    for _ in range(20):
        with httpx.Client(trust_env=False, verify=False) as fresh:
            assert fresh.get(f"{proxy.url}/admin/requests", headers=headers).status_code == 200


def test_the_page_holds_no_data_and_allows_no_outside_code(proxy):
    page = proxy.http.get("/ui", follow_redirects=True)
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert "//" not in page.text
    assert proxy.http.get("/ui/%2e%2e/admin_token.py").status_code == 404


def test_the_listing_pages_and_searches(proxy, task):
    ids = [proxy.chat([user(f"第{n}个 question")], task=task).id for n in range(3)]
    first = proxy.get("requests", task=task, limit=2)
    rest = proxy.get("requests", task=task, limit=2, after=first["next"])
    assert [row["id"] for row in first["requests"] + rest["requests"]] == ids[::-1]
    assert rest["next"] is None
    [found] = proxy.get("requests", task=task, search="第1个 QUEST")["requests"]
    assert found["id"] == ids[1]


def test_bad_input_gets_a_reason(proxy):
    record = proxy.chat([user("Hello")]).id
    for response, status in (
        (proxy.admin("requests", since="nan"), 400),
        (proxy.admin("requests", user="\0"), 400),
        (proxy.admin("requests/nothing"), 404),
        (proxy.admin(f"requests/{record}/sent/9"), 404),
        (proxy.admin(f"requests/{record}/why", text=" "), 400),
        (proxy.admin(f"requests/{record}/replay", {"mode": "nonesuch"}), 400),
        (proxy.admin(f"requests/{record}/replay", {"upstream": proxy.url}), 400),
    ):
        assert response.status_code == status and response.json()["error"]["message"]


def test_a_replay_is_previewed_or_sent_with_the_key_given(proxy, upstream):
    upstream.respond = reading_model
    path = f"requests/{proxy.chat(STORY, mode='lean').id}/replay"
    preview = proxy.get(path, {"mode": "budget", "budget": "1k", "dry_run": True})
    assert preview["tokens_sent"] <= 1000 and len(upstream.calls) == 1
    assert FACT in proxy.get(path, {"mode": "full", "key": "typed-key"})["replayed"]["answer"]
    assert upstream.calls[1].headers["authorization"] == "Bearer typed-key"
