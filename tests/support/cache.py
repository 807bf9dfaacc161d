"""Asking the cache, and reading what it did."""

import re
import secrets
from pathlib import Path

from proxy.app.storage import Storage
from proxy.archive.cache_hits import questions_behind
from proxy.settings import Settings
from tests.support.messages import user

QUESTION = "How do I reset my password?"
DATA = Path(__file__).parents[1] / "cache"


def asker(proxy):
    """Asks with a user id of its own, so that tests can share a proxy."""
    defaults = {"mode": "cache", "user": secrets.token_hex(4)}

    def ask(messages=QUESTION, fields=None, **options):
        messages = [user(messages)] if isinstance(messages, str) else messages
        return proxy.chat(messages, fields, **defaults | options)

    ask.user = defaults["user"]
    return ask


def outcome(reply):
    value = reply.headers.get("x-context-cache")
    assert (reply.forwarded is None) == str(value).startswith("hit")
    return value


def text(reply):
    return reply.response.json()["choices"][0]["message"]["content"]


def behind(proxy, reply):
    with Storage(Settings(data_dir=proxy.data_dir)) as storage:
        record = storage.archive.find(reply.id)
        found = questions_behind(storage.archive, record, storage.archive.outcome(record))
    return [each.question for each in found]


def pairs(name):
    lines = (DATA / name).read_text("utf-8").splitlines()
    return [
        tuple(re.sub(r"\[(.*?)\|(.*?)\]", side, line) for side in (r"\1", r"\2"))
        for line in lines
        if line and not line.startswith("#")
    ]
