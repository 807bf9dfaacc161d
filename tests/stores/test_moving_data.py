"""Data survives a new version, and the move from SQLite to PostgreSQL."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from proxy.app.storage import Storage
from proxy.core.errors import StoreUnavailable
from proxy.settings import Settings
from proxy.stores import schema
from tests.stores import tour
from tests.support.archive import storage_of
from tests.support.messages import user, whole_text

FORMATS = sorted(Path(__file__).with_name("formats").glob("*.sql"))


def restore(dump, folder):
    folder.mkdir()
    with contextlib.closing(sqlite3.connect(folder / "ctxmode.db")) as database:
        database.executescript(dump.read_text("utf-8"))
    return folder


def like(value, model):
    """The value without the fields that have been added since the model was saved."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: like(value[key], model[key]) for key in model if key in value}
    if isinstance(value, list) and isinstance(model, list) and len(value) == len(model):
        return list(map(like, value, model, strict=True))
    return value


def row_counts(storage):
    with storage.database.reading() as connection:
        return {
            table: connection.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
            for table in storage.database.tables()
        }


@pytest.mark.parametrize("dump", FORMATS, ids=lambda dump: dump.stem)
def test_every_released_format_reads_as_it_did(tmp_path, dump):
    saved = json.loads(dump.with_suffix(".json").read_text("utf-8"))
    assert like(tour.read_back("--data-dir", restore(dump, tmp_path / "data")), saved) == saved


@pytest.mark.parametrize("dump", FORMATS, ids=lambda dump: dump.stem)
def test_every_released_format_is_linked_and_searched(tmp_path, dump):
    paths = "--data-dir", restore(dump, tmp_path / "data")
    [trip] = json.loads(tour.command("log --by session --search TRIP --json", *paths))
    assert (trip["session"], trip["turns"], trip["question"]) == ("trip", 1, "Plan my trip.")


def test_a_migration_is_applied_once_and_wholly_or_not_at_all(storage, tmp_path, monkeypatch):
    (folder := tmp_path / "migrations").mkdir()
    for script in (schema.files("proxy.stores") / "migrations").iterdir():
        (folder / script.name).write_bytes(script.read_bytes())
    monkeypatch.setattr(schema, "files", lambda _: tmp_path)
    storage.client_keys.add("support")
    addition = "ALTER TABLE client_keys ADD COLUMN note TEXT NOT NULL DEFAULT 'none';"

    (folder / "9999_next.sql").write_text(f"{addition} SELECT * FROM nowhere;")
    with pytest.raises(StoreUnavailable):
        schema.migrate(storage.database)
    (folder / "9999_next.sql").write_text(addition)
    for _ in range(2):
        schema.migrate(storage.database)
    with storage.database.reading() as connection:
        assert [*connection.execute("SELECT tenant, note FROM client_keys")] == [
            ("support", "none")
        ]


def test_a_copy_reads_the_same_and_goes_on_serving(start_proxy, cluster):
    proxy = start_proxy(config=tour.CONFIG)
    key = tour.take(proxy)
    paths = "--data-dir", proxy.data_dir, "--config", proxy.config_file
    before = tour.read_back(*paths), tour.command("stats --json", *paths)
    with storage_of(proxy) as storage:
        secret, counts = storage.secret, row_counts(storage)
    assert [table for table, rows in counts.items() if not rows] == ["probes"], "extend the tour"

    proxy.configure(tour.CONFIG | cluster)
    with storage_of(proxy) as storage:
        assert storage.secret != secret
    assert json.loads(tour.command("copy --json", *paths)) == counts
    assert (tour.read_back(*paths), tour.command("stats --json", *paths)) == before
    again = proxy.run("copy")
    assert again.returncode == 1 and b"already holds data" in again.stderr

    proxy.restart()
    reply = proxy.chat([user("Where to?")], key=key, mode="kept", session="trip")
    assert "Plan my trip." in whole_text(reply.sent)
    with storage_of(proxy) as storage:
        assert storage.secret == secret
        assert storage.archive.find("last").id == reply.id


def test_every_table_is_written_and_erased_on_postgresql(start_proxy, cluster):
    proxy = start_proxy(config=tour.CONFIG | cluster)
    tour.take(proxy)
    paths = "--data-dir", proxy.data_dir, "--config", proxy.config_file
    with Storage(Settings(data_dir=proxy.data_dir, **cluster)) as storage:
        assert [table for table, rows in row_counts(storage).items() if not rows] == ["probes"]
        for line in (
            "forget --user ann --yes",
            "core remove rules",
            "session clear trip",
            "anchor reset book --yes",
            "prune --figures-days 0.0000001",
        ):
            tour.command(line, *paths)
        left = {table for table, rows in row_counts(storage).items() if rows}
    assert left == {"migrations", "secrets", "client_keys", "anchors", "erasures"}
