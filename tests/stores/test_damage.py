"""A database that is damaged, deleted or replaced is never called ready."""

import contextlib
import shutil
import signal
import sqlite3

import pytest

from proxy.app.storage import Storage
from proxy.core.errors import StoreUnavailable
from proxy.server.diagnosis import diagnose
from proxy.settings import Settings
from proxy.stores.database import Damaged
from proxy.stores.schema import check_usable, expected_tables
from proxy.stores.sqlite import empty_log
from tests.support.archive import archived, records
from tests.support.messages import user
from tests.support.proxy import eventually, free_port


@pytest.fixture
def doctor(upstream):
    def findings(settings, port=None):
        local = {"upstream": upstream.url, "port": port or free_port()}
        return {each.check: each for each in diagnose(settings.model_copy(update=local))}

    return findings


def change(storage, sql):
    with storage.database.writing() as connection:
        connection.execute(sql)


def spoil(file, table, page):
    """Overwrite a table's root page or its last leaf, and give a function that undoes that."""
    empty_log(file)
    with contextlib.closing(sqlite3.connect(file)) as database:
        sql = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        number, size = database.execute(sql, (table,)).fetchone()
    sound = file.read_bytes()
    if page == "leaf":
        pointer = (number - 1) * size + 8
        number = int.from_bytes(sound[pointer : pointer + 4])
    file.write_bytes(sound[: (number - 1) * size] + b"\xff" * size + sound[number * size :])
    return lambda: file.write_bytes(sound)


def test_the_expected_tables_are_those_that_the_migrations_make(storage):
    assert set(expected_tables()) == set(storage.database.tables())
    check_usable(storage.database)


def test_each_missing_table_is_named(storage):
    for table in expected_tables():
        change(storage, f"ALTER TABLE {table} RENAME TO elsewhere")
        with pytest.raises(Damaged, match=f"lost tables: {table}"):
            check_usable(storage.database)
        change(storage, f"ALTER TABLE elsewhere RENAME TO {table}")


def test_doctor_finds_a_missing_column(storage, settings, doctor):
    archived(storage, ["Hello"])
    assert doctor(settings)["database"].verdict == "ok"
    change(storage, "ALTER TABLE memories DROP COLUMN pinned")
    found = doctor(settings)["database"]
    assert found.verdict == "problem" and "pinned" in found.detail


def test_a_damaged_table_fails_a_running_server(start_proxy, doctor):
    proxy = start_proxy()
    assert proxy.http.get("/readyz").status_code == 200
    settings = Settings(data_dir=proxy.data_dir)
    assert "is ready" in doctor(settings, proxy.port)["port"].detail
    spoil(proxy.data_dir / "ctxmode.db", "memories", "root")
    eventually(lambda: proxy.http.get("/readyz").status_code == 503)
    found = doctor(settings, proxy.port)
    assert found["port"].verdict == found["database"].verdict == "problem"


@pytest.mark.parametrize("finder", ["a read", "doctor"])
def test_deep_damage_is_remembered_for_all_workers_until_it_is_mended(tmp_path, doctor, finder):
    settings = Settings(data_dir=tmp_path)
    with Storage(settings) as storage:
        for number in range(200):
            archived(storage, [f"Request {number}"])
    mend = spoil(tmp_path / "ctxmode.db", "records", "leaf")
    with Storage(settings) as one, Storage(settings) as other:
        check_usable(other.database)
        if finder == "doctor":
            assert "is damaged" in doctor(settings)["database"].detail
        else:
            with pytest.raises(Damaged):
                records(one)
        with pytest.raises(Damaged):
            check_usable(other.database)
    mend()
    assert doctor(settings)["database"].verdict == "ok"


def test_corruption_that_postgresql_reports_is_remembered(cluster, tmp_path):
    with Storage(Settings(data_dir=tmp_path, **cluster)) as storage:
        with pytest.raises(Damaged):
            change(storage, "DO $$ BEGIN RAISE data_corrupted; END $$")
        with pytest.raises(Damaged):
            check_usable(storage.database)


def delete(folder, pattern):
    for file in folder.glob(pattern):
        file.unlink()


def replace(folder):
    shutil.copy(folder / "ctxmode.db", folder / "copy")
    (folder / "copy").replace(folder / "ctxmode.db")


LOSSES = {
    "the file": lambda folder: delete(folder, "ctxmode.db"),
    "its log": lambda folder: delete(folder, "ctxmode.db-wal"),
    "every file": lambda folder: delete(folder, "ctxmode.*"),
    "replaced": replace,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_server_that_loses_its_file_refuses_requests(start_proxy, doctor, loss):
    proxy = start_proxy()
    assert proxy.chat([user("Before")]).status == 200
    LOSSES[loss](proxy.data_dir)
    is_left = (proxy.data_dir / "ctxmode.db").exists()
    refused = proxy.chat([user("After")])
    assert (refused.status, refused.forwarded) == (503, None)
    assert "deleted or replaced" in refused.error["message"]
    assert proxy.http.get("/readyz").status_code == 503
    assert doctor(Settings(data_dir=proxy.data_dir), proxy.port)["port"].verdict == "problem"
    assert (proxy.data_dir / "ctxmode.db").exists() == is_left


def test_a_restart_recovers_from_a_deleted_log(start_proxy):
    proxy = start_proxy()
    reply = proxy.chat([user("Before")])
    delete(proxy.data_dir, "ctxmode.db-*")
    proxy.stop(signal.SIGTERM)
    proxy.start()
    assert proxy.chat([user("After")]).status == 200
    assert proxy.record(reply.id)["id"] == reply.id


@pytest.mark.parametrize("is_emptied", [False, True])
def test_a_lost_database_is_made_again_only_on_request(tmp_path, doctor, is_emptied):
    settings, file = Settings(data_dir=tmp_path), tmp_path / "ctxmode.db"
    Storage(settings).close()
    file.unlink()
    if is_emptied:
        file.touch()
    found = doctor(settings)["database"]
    assert found.verdict == "problem" and "ctxmode.created" in found.detail
    assert file.exists() == is_emptied
    (tmp_path / "ctxmode.created").unlink()
    assert doctor(settings)["database"].verdict == "ok"


def test_doctor_does_not_take_another_program_for_a_server(tmp_path, upstream, doctor):
    port = int(upstream.url.removesuffix("/v1").rpartition(":")[2])
    assert doctor(Settings(data_dir=tmp_path), port)["port"].verdict == "warning"


def test_a_read_gives_up_on_a_locked_postgresql_table(cluster, tmp_path):
    import psycopg

    with (
        Storage(Settings(data_dir=tmp_path, **cluster)) as storage,
        psycopg.connect(cluster["postgres_url"]) as other,
    ):
        other.execute("LOCK TABLE records")
        with pytest.raises(StoreUnavailable, match="lock timeout"):
            records(storage)
