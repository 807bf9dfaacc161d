"""For each real client: how it is started, and the story's actions in its own tools."""

import json
from pathlib import Path

from tests.clients.answers import Said, ToolUse
from tests.clients.project import CHANGES, TEST_COMMAND, path_of

PROGRAMS = Path(__file__).parents[2] / ".clients/bin"
LOCAL_MODEL = "local-coder"
MADE_UP_KEY = "sk-made-up-0123456789"


class Driver:
    """An action's method gives the tool calls of one answer."""

    rules_file = "AGENTS.md"

    def __init__(self, project, model=LOCAL_MODEL):
        self.project, self.model = project, model

    def answers(self, step):
        calls = getattr(self, step.action)(*step.arguments) if step.action else ()
        return [Said(step.words, tuple(calls))]

    def prepare(self, home, upstream):
        """Write the settings that a user of a local server would have."""

    def typed(self, turn):
        """What the person types, if the command line does not hold it."""
        return ""

    def compaction(self):
        """A command that makes the client ask, in its conversation, for a summary of it."""

    def read(self, path):
        return self.shell(f"cat -n {path}")

    def search(self, pattern):
        return self.shell(f"grep -rn '{pattern}' depot")

    def test(self):
        return self.shell(TEST_COMMAND)


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _statuses(items, done):
    for n, item in enumerate(items):
        yield item, "completed" if n < done else "in_progress" if n == done else "pending"


class ClaudeCode(Driver):
    rules_file = "CLAUDE.md"

    def __init__(self, project, model=LOCAL_MODEL):
        super().__init__(project, model)
        self._tasks = {}

    def variables(self):
        return {
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def command(self, request, resume):
        options = ["--model", self.model, "--permission-mode", "default"]
        options += ["--allowedTools", "Bash,Read,Edit", *(["--continue"] if resume else [])]
        return ["claude", "-p", request, *options]

    def compaction(self):
        return self.command("/compact", resume=True)

    def kind_of(self, call):
        if "x-claude-code-agent-id" in call.headers:
            return "errand"
        return "step" if call.json.get("tools") else "aside"

    def answers(self, step):
        if step.action != "plan" or self._tasks:
            return super().answers(step)
        loading = ToolUse("ToolSearch", {"query": "select:TaskCreate,TaskUpdate"})
        return [Said(calls=(loading,)), *super().answers(step)]

    def shell(self, command):
        return [ToolUse("Bash", {"command": command})]

    def read(self, path):
        return [ToolUse("Read", {"file_path": str(self.project / path)})]

    def edit(self, path, old, new):
        change = {"file_path": str(self.project / path), "old_string": old, "new_string": new}
        return [ToolUse("Edit", change)]

    def plan(self, items, done):
        for number, (item, status) in enumerate(_statuses(items, done), 1):
            if item not in self._tasks:
                yield ToolUse("TaskCreate", {"subject": item, "description": f"{item}."})
            if status != self._tasks.get(item, "pending"):
                yield ToolUse("TaskUpdate", {"taskId": str(number), "status": status})
            self._tasks[item] = status

    def delegate(self, errand):
        brief = {"description": "Check the audit module", "prompt": errand}
        return [ToolUse("Agent", {**brief, "run_in_background": False})]


class Codex(Driver):
    def variables(self):
        return {"OPENAI_API_KEY": MADE_UP_KEY}

    def command(self, request, resume):
        settings = (
            f'model="{self.model}"',
            'sandbox_mode="workspace-write"',
            "tools.update_plan.enabled=true",
            "analytics.enabled=false",
            "check_for_update_on_startup=false",
        )
        options = [word for setting in settings for word in ("-c", setting)]
        return ["codex", "exec", *options, *(["resume", "--last"] if resume else []), request]

    def compaction(self):
        return [*self.command("Thanks.", resume=True), "-c", "model_auto_compact_token_limit=9000"]

    def kind_of(self, call):
        return "errand" if "x-openai-subagent" in call.headers else "step"

    def shell(self, command):
        return [ToolUse("exec_command", {"cmd": command, "login": False})]

    def edit(self, path, old, new):
        return self.shell(f"apply_patch <<'END'\n{_patch(path, old, new)}\nEND")

    def plan(self, items, done):
        plan = [{"step": item, "status": status} for item, status in _statuses(items, done)]
        return [ToolUse("update_plan", {"plan": plan})]

    def delegate(self, errand):
        return [ToolUse("spawn_agent", {"message": errand}, "multi_agent_v1")]


def _patch(path, old, new):
    return f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"


class CodexWithScripts(Codex):
    """On OpenAI's newer models, Codex has the model call its tools from JavaScript."""

    def answers(self, step):
        if step.action != "delegate":
            return super().answers(step)
        # Otherwise the sub-agent's report would break off whichever answer was under way.
        waiting = ToolUse("wait_agent", {"timeout_ms": 60_000}, "collaboration")
        return [*super().answers(step), Said(calls=(waiting,))]

    def shell(self, command):
        return _script("exec_command", {"cmd": command, "login": False}, ".output")

    def edit(self, path, old, new):
        return _script("apply_patch", _patch(path, old, new))

    def plan(self, items, done):
        (call,) = super().plan(items, done)
        return _script(call.name, call.input)

    def delegate(self, errand):
        brief = {"task_name": "audit", "message": errand, "fork_turns": "none"}
        return [ToolUse("spawn_agent", brief, "collaboration")]


def _script(tool, argument, field=""):
    return [ToolUse("exec", f"text((await tools.{tool}({json.dumps(argument)})){field});")]


class Opencode(Driver):
    def variables(self):
        switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}

    def prepare(self, home, upstream):
        options = {"baseURL": upstream, "apiKey": MADE_UP_KEY}
        local = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {self.model: {}}}
        write(home / ".config/opencode/opencode.json", json.dumps({"provider": {"local": local}}))

    def command(self, request, resume):
        options = ["--model", f"local/{self.model}", *(["--continue"] if resume else [])]
        return ["opencode", "run", *options, request]

    def kind_of(self, call):
        if not call.json.get("tools"):
            return "aside"
        return "errand" if "x-parent-session-id" in call.headers else "step"

    def shell(self, command):
        return [ToolUse("bash", {"command": command})]

    def read(self, path):
        return [ToolUse("read", {"filePath": str(self.project / path)})]

    def edit(self, path, old, new):
        change = {"filePath": str(self.project / path), "oldString": old, "newString": new}
        return [ToolUse("edit", change)]

    def plan(self, items, done):
        todos = [
            {"content": item, "status": status, "priority": "high"}
            for item, status in _statuses(items, done)
        ]
        return [ToolUse("todowrite", {"todos": todos})]

    def delegate(self, errand):
        brief = {"description": "Check the audit module", "prompt": errand}
        return [ToolUse("task", {**brief, "subagent_type": "general"})]


class Aider(Driver):
    """It has no tools. The model asks for a command in words, and the person runs it."""

    rules_file = "CONVENTIONS.md"

    def variables(self):
        return {"OPENAI_API_KEY": MADE_UP_KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

    def command(self, request, resume):
        options = (
            f"--model openai/{self.model} --edit-format diff --read {self.rules_file} "
            "--max-chat-history-tokens 1000000 --yes-always --no-fancy-input --no-pretty "
            "--no-analytics --no-check-update --no-show-model-warnings --no-show-release-notes"
        ).split()
        resuming = ["--restore-chat-history"] if resume else []
        return ["aider", *options, *resuming, *map(path_of, CHANGES)]

    def kind_of(self, call):
        return "step" if call.json.get("stream") else "aside"

    def typed(self, turn):
        lines = [turn.request]
        for step in turn.steps[:-1]:
            if command := self._wanted(step):
                lines.append(f"/run {command}")
            lines.append("Go on.")
        return "\n".join([*lines, "/exit\n"])

    def answers(self, step):
        text = ""
        if step.action == "edit":
            path, old, new = step.arguments
            text = f"{path}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```"
        elif step.action == "plan":
            lines = (f"- {item} ({status})" for item, status in _statuses(*step.arguments))
            text = "\n".join(["The plan:", *lines])
        elif step.action:
            # A file's name in an answer would make aider add that file to the chat.
            text = "Please run the next command, and show me its output."
        return [Said(f"{step.words}\n\n{text}".strip())]

    def shell(self, command):
        return command

    def _wanted(self, step):
        if step.action in ("read", "search", "test"):
            return getattr(self, step.action)(*step.arguments)
        return None
