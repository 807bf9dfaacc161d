"""Backing up a live database, and restoring it as the manual says."""

import contextlib
import re
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from proxy.app.storage import Storage
from proxy.settings import Settings
from proxy.stores.backup import back_up
from proxy.stores.sqlite import SqliteDatabase
from tests.support.archive import archived, assert_sound, records, storage_of
from tests.support.messages import user, whole_text
from tests.support.proxy import environment, eventually, free_port, run

MANUAL = Path(__file__).parents[2] / "docs/deployment.md"


def follow(step, proxy, folder):
    """Run the manual's example of a backup or of a restore."""
    section = MANUAL.read_text("utf-8").partition("## Backup and restore")[2]
    backup, restore, *_ = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    examples = {"backup": backup, "restore": restore}
    script = f'set -eu\nctxmode() {{ "{sys.executable}" -m proxy "$@"; }}\n{examples[step]}'
    variables = environment(
        CTXMODE_DATA_DIR=str(proxy.data_dir),
        CTXMODE_UPSTREAM=proxy.upstream.url,
        CTXMODE_PORT=str(free_port()),
    )
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=variables, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def source(tmp_path):
    with Storage(Settings(data_dir=tmp_path / "data")) as storage:
        archived(storage, ["Hello"])
    (tmp_path / "out").mkdir()
    return tmp_path / "data/ctxmode.db"


def test_a_backup_made_under_load_restores(start_proxy, tmp_path):
    proxy, answered, ended = start_proxy(), [], threading.Event()
    ann = {"mode": "budget", "user": "ann"}
    proxy.record(proxy.chat([user("Remember that I am allergic to cashews.")], **ann).id)

    def flood():
        while not ended.is_set():
            answered.append(proxy.chat([user(f"Request {len(answered)}")]))

    with ThreadPoolExecutor() as threads:
        floods = [threads.submit(flood) for _ in range(2)]
        try:
            eventually(lambda: len(answered) > 20)
            before = {reply.id for reply in list(answered)}
            follow("backup", proxy, tmp_path)
        finally:
            ended.set()
    assert not any(each.exception() for each in floods)
    assert len(answered) > len(before) and {reply.status for reply in answered} == {200}
    assert (tmp_path / "backup.db").stat().st_mode & 0o777 == 0o600
    assert [file.name for file in tmp_path.iterdir()] == ["backup.db"]
    later = proxy.chat([user("After the backup")])

    proxy.stop()  # killed, so its log stays behind
    follow("restore", proxy, tmp_path)
    with storage_of(proxy) as storage:
        assert_sound(storage)
        kept = {record.id for record in records(storage)}
    assert before <= kept and later.id not in kept
    proxy.start()
    question = [user("Suggest a snack.")]
    assert "cashews" in whole_text(proxy.chat(question, **ann).sent)
    assert "cashews" not in whole_text(proxy.chat(question, key="another-tenant", **ann).sent)


def test_client_keys_are_kept_and_nothing_is_migrated(source, tmp_path):
    with Storage(Settings(data_dir=source.parent)) as storage:
        storage.client_keys.add("support")
        with storage.database.writing() as connection:
            connection.execute("DELETE FROM migrations")
    back_up(source, tmp_path / "out/copy")
    with contextlib.closing(sqlite3.connect(tmp_path / "out/copy")) as copy:
        assert copy.execute("SELECT tenant FROM client_keys").fetchall() == [("support",)]
        assert not copy.execute("SELECT * FROM migrations").fetchall()


def test_a_file_that_appears_meanwhile_is_not_replaced(source, tmp_path, monkeypatch):
    target = tmp_path / "out/copy"
    monkeypatch.setattr(SqliteDatabase, "copy_into", lambda *_: target.write_text("Mine"))
    with pytest.raises(FileExistsError):
        back_up(source, target)
    assert [file.read_text() for file in target.parent.iterdir()] == ["Mine"]


def test_refusals_name_their_cause_and_leave_no_file(source, tmp_path):
    def refusal(target, folder=source.parent, **variables):
        done = run("backup", target, "--data-dir", folder, env=variables)
        assert done.returncode and b"Traceback" not in done.stderr
        assert not list((tmp_path / "out").iterdir())
        return done.stderr.decode()

    target = tmp_path / "out/copy"
    assert "replaces no file" in refusal(source)
    assert "no folder" in refusal(tmp_path / "nowhere/copy")
    assert "--data-dir" in refusal(target, tmp_path / "out")
    assert "pg_dump" in refusal(target, CTXMODE_POSTGRES_URL="postgresql://127.0.0.1:1/x")
    sound = source.read_bytes()
    source.write_bytes(sound[:-8192] + b"\xff" * 8192)
    assert "damaged" in refusal(target)
