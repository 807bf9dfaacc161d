"""A person's home folder and project, with a real client in it and a model server behind it."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.clients.drivers import LOCAL_MODEL, PROGRAMS
from tests.clients.model import ScriptedModel
from tests.clients.project import write_project
from tests.support.proxy import COMMAND, run
from tests.support.upstream import Upstream

_ROOT = Path(__file__).parents[2]
_PROMPTS = _ROOT / ".clients/prompts"


class Workplace:
    def __init__(self, folder, driver_type, model_name=LOCAL_MODEL):
        self.home, self.project, self.data_dir = (folder / x for x in ("home", "depot", "data"))
        self.home.mkdir()
        self.upstream = Upstream()
        self.driver = driver_type(self.project, model_name)
        self.model = ScriptedModel(self.upstream, self.driver)
        write_project(self.project, self.driver.rules_file)
        self.driver.prepare(self.home, self.upstream.url)
        self.runs = []
        self.compacted_at = None
        """The number of the first prompt that `compact` caused."""
        self.options = ["--upstream", self.upstream.url]
        """For `ctxmode run`."""
        node = Path(shutil.which("node")).parent
        self.variables = {
            "HOME": str(self.home),
            "PATH": f"{PROGRAMS}:{node}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(_ROOT),
            **self.driver.variables(),
        }

    def play(self, turn):
        """Make one request, and let the client work until it is done."""
        self.model.begin(turn)
        return self.start(
            self.driver.command(turn.request, bool(self.runs)), self.driver.typed(turn)
        )

    def compact(self):
        if command := self.driver.compaction():
            self.compacted_at = len(self.model.seen)
            self.start(command)

    def start(self, client, typed=""):
        done = subprocess.run(
            [*COMMAND, "run", "--data-dir", self.data_dir, *self.options, "--", *client],
            cwd=self.project,
            env=self.variables,
            input=typed,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.runs.append(done)
        return done

    def records(self):
        lines = run("export", "--data-dir", self.data_dir).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def save_prompts(self, name):
        """Keep what the model was sent, for a person to read."""
        folder = _PROMPTS / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for number, seen in enumerate(self.model.seen):
            stem = f"{number:03}-{'refused' if seen.refusal else seen.kind}"
            (folder / f"{stem}.txt").write_text(seen.text, "utf-8")
            (folder / f"{stem}.json").write_bytes(seen.call.body)
        (folder / "terminal.txt").write_text("".join(x.stdout + x.stderr for x in self.runs))
