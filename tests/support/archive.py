"""Filling and inspecting an archive without a server."""

import json
import secrets
import time

import msgspec

from proxy.app.storage import Storage
from proxy.archive import pieces, rows
from proxy.archive.filter import Filter
from proxy.archive.record import Inputs, Outcome, Prompt, Record
from proxy.core.answer import Usage
from proxy.core.body import Body
from proxy.dialects.registry import DIALECTS
from proxy.settings import load_settings

_INPUTS = Inputs(msgspec.Raw(b"{}"), None, None, 8000, "o200k_base", {})


def new_record(**fields):
    blank = dict.fromkeys(("user", "session", "task", "model", "upstream"), "")
    usual = {"tenant": "t", "dialect": "chat", "mode": "full", "origin": "request", "parent": None}
    counts = {"tokens_received": 1, "tokens_sent": 1}
    new = {"id": secrets.token_hex(8), "created": time.time()}
    return Record(**blank | usual | counts | new | fields)


def new_prompt(texts):
    body = Body.array(texts)
    return Prompt(texts[-1][:50], body, body, [], _INPUTS, [])


def archived(storage, texts, **fields):
    """Write a finished request whose messages are these texts."""
    record = new_record(**{"state": "complete", **fields})
    with storage.database.writing() as connection:
        seq = rows.insert(connection, record, new_prompt(texts))
        rows.complete(connection, seq, record, Outcome(f"About {texts[-1][:50]}"))
    return record


def exchanged(storage, request, answer="Fine.", warnings=(), **fields):
    """Write a finished request with this body, as bytes or as JSON, and this answer."""
    record = new_record(**{"state": "complete", **fields})
    dialect = DIALECTS[record.dialect]
    body = dialect.parse(
        request if isinstance(request, bytes) else json.dumps(request).encode()
    ).body
    response = dialect.write_response("m", answer, Usage(1, 1))
    with storage.database.writing() as connection:
        seq = rows.insert(connection, record, Prompt("", body, body, [], _INPUTS, []))
        rows.complete(connection, seq, record, Outcome(answer, warnings=warnings, body=response))
    return record


def records(storage, **wanted):
    return [each.record for each in storage.archive.select(Filter(**wanted), newest_first=False)]


def assert_sound(storage):
    """Every record's text is whole, and every piece belongs to a record."""
    used = set()
    with storage.database.reading() as connection:
        sql = "SELECT tenant, received FROM prompts JOIN records USING (seq)"
        for tenant, recipe in connection.execute(sql).fetchall():
            _, plain, blocks = pieces.references(recipe)
            members = pieces.load(connection, tenant, recipe).digests
            used |= {(tenant, name) for name in (*plain, *blocks, *members)}
        assert set(connection.execute("SELECT tenant, digest FROM pieces")) == used


def storage_of(proxy):
    return Storage(load_settings(config=proxy.config_file, data_dir=proxy.data_dir))


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
