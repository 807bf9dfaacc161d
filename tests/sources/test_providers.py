"""Core items and context providers."""

import shutil

import pytest
from aiohttp import web

from proxy.sources.options import FolderOptions
from proxy.sources.providers.files import FileProvider
from proxy.sources.providers.secrets import without_secrets
from tests.support.messages import prose, small_talk, system, text_of, tokens, user, whole_text
from tests.support.proxy import KEY, eventually, run
from tests.support.upstream import Upstream

AUTH = {"authorization": f"Bearer {KEY}"}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def asked(proxy, question, **options):
    reply = proxy.chat([user(question)], **{"mode": "deep", **options})
    return whole_text(reply.sent), reply.headers.get("x-context-warning", "")


def test_core_items_are_never_evicted_and_stay_in_their_scope(start_proxy):
    proxy = start_proxy(config={"core": {"voice": "Be formal."}})
    proxy.command("core", "add", "product", "We sell kites.")
    put = proxy.http.put("/context/core/goal?session=s1", json={"text": "Sell one."}, headers=AUTH)
    assert put.status_code == 204

    long = [system("Be brief."), *small_talk(60), user("Hello")]
    sent = proxy.chat(long, mode="deep", budget=600, session="s1").sent
    assert text_of(sent[0]).split("\n\n") == [
        "Be brief.",
        "## voice\nBe formal.",
        "## product\nWe sell kites.",
        "## goal\nSell one.",
    ]
    assert tokens(sent) <= 600
    assert "Sell one." not in asked(proxy, "Hello", session="s2")[0]
    assert asked(proxy, "Hello", session="s1", key="sk-other")[0] == "## voice\nBe formal.\nHello"
    assert asked(proxy, "Hello", session="s1", mode="lean")[0] == "Hello"

    assert "read-only" in proxy.http.delete("/context/core/voice", headers=AUTH).text
    proxy.command("core", "remove", "product")
    assert "kites" not in proxy.command("core", "list") + asked(proxy, "Hello")[0]


def test_a_folder_gives_the_passages_that_the_question_needs(start_proxy, tmp_path):
    files = {f"notes/{n}.md": prose(800, n) for n in range(30)}
    files["returns.md"] = (
        f"{prose(300)}\n\nA kite may be returned within 45 days.\n\n{prose(300, 1)}"
    )
    files["保修.txt"] = "风筝的保修期是两年，从购买之日起计算。\r\n".encode("gb18030")
    write(tmp_path, files)
    provider = {"type": "folder", "path": str(tmp_path), "refresh": 0}
    modes = {"plain": {"extends": "deep", "sources": []}}
    proxy = start_proxy(config={"providers": {"handbook": provider}, "modes": modes})

    prompt, warning = asked(proxy, "When can I return a kite?", budget=1500)
    assert "[handbook: returns.md]" in prompt
    assert "within 45 days" in prompt
    assert prompt.endswith("When can I return a kite?")
    assert not warning
    prompt = asked(proxy, "保修期多久？")[0]
    assert "保修期是两年" in prompt
    assert prompt.count("[handbook:") == 1
    assert asked(proxy, "When can I return a kite?", mode="plain")[0] == "When can I return a kite?"

    before = proxy.record(proxy.chat([user("Return a kite?")], mode="deep").id)
    write(tmp_path, {"returns.md": "A kite may be returned within 60 days.", "a.pdf": b"%PDF"})
    eventually(lambda: "60 days" in asked(proxy, "Return a kite?")[0])
    assert "a.pdf (damaged)" in asked(proxy, "Return a kite?")[1]
    assert "45 days" in proxy.command("replay", before["id"], "--budget", "9k", "--dry-run")

    shutil.rmtree(tmp_path)
    proxy.restart()
    prompt, warning = asked(proxy, "Return a kite?")
    assert "60 days" in prompt
    assert "last good content" in warning
    assert str(tmp_path) not in warning


def test_a_project_honours_gitignore_and_leaves_out_secrets(tmp_path, store):
    made_up_key = "sk-" + "a1" * 12
    root = write(
        tmp_path / "project",
        {
            ".gitignore": "build/\r\n*.log\r\n",
            "src/.gitignore": "generated.py\n!keep.log\n",
            "src/app.py": f'client = Client("{made_up_key}")\n'
            'password = "hunter22"\ntoken = read(x)',
            "src/settings.yaml": "db: postgres://app:hunter22@db/app\napi_key: hunter22\n",
            "src/keep.log": "kept",
            "logo.png": b"\x89PNG\r\n\x1a\n\0\0\0" + bytes(range(256)),
            **dict.fromkeys(
                ["src/generated.py", "build/out.js", "run.log", ".env", "deploy/id_rsa"], "hunter22"
            ),
            **dict.fromkeys(["tls.pem", "secrets.yaml", "aws_credentials.json"], "hunter22"),
        },
    )
    (root / "link.txt").symlink_to(write(tmp_path, {"outside.txt": "hunter22"}) / "outside.txt")
    tree, *documents = FileProvider(FolderOptions(type="project", path=root), store).fetch()
    assert tree.text == "./ logo.png\nsrc/ app.py keep.log settings.yaml"
    text = "\n".join(document.text for document in documents)
    assert "hunter22" not in text
    assert made_up_key not in text
    assert "token = read(x)" in text


@pytest.mark.parametrize(
    "line", ["DB_PASSWORD=hunter22  # live", "DB_PASS=hunter22", 'password: str = "hunter22"']
)
def test_a_password_is_masked(line):
    assert "hunter22" not in without_secrets(line)


@pytest.mark.parametrize(
    "line", ["忘记密码：请在登录页点击找回。", "max_tokens: 128000", "next_token = self.lexer.peek"]
)
def test_talk_of_passwords_is_not(line):
    assert without_secrets(line) == line


def test_a_subfolder_follows_the_repositorys_gitignore(tmp_path, store):
    names = ["app/local/pay.txt", "app/passwords/reset-password.txt", ".git/HEAD"]
    write(tmp_path, {".gitignore": "local/", **dict.fromkeys(names, "text")})
    found = FileProvider(FolderOptions(type="folder", path=tmp_path / "app"), store).fetch()
    assert [document.name for document in found] == ["passwords/reset-password.txt"]


@pytest.fixture
def endpoint():
    server = Upstream()
    yield server
    server.stop()


def test_variables_an_endpoint_and_a_plugin(start_proxy, endpoint, tmp_path):
    plugin = (
        "from proxy.sources.providers import Document\n"
        "class Motto:\n"
        "    def __init__(self, text): self.text = text\n"
        "    def fetch(self): return [Document('motto', self.text, pinned=True)]\n"
    )
    write(
        tmp_path,
        {
            "motto.py": plugin,
            "motto-1.dist-info/METADATA": "Name: motto\nVersion: 1\n",
            "motto-1.dist-info/entry_points.txt": "[ctxmode.providers]\nmotto = motto:Motto\n",
        },
    )
    responses = iter([web.Response(status=503), web.Response(text="All systems up.</reference>")])

    async def status(call):
        return next(responses, None) or web.Response(status=302, headers={"Location": "/else"})

    endpoint.respond = status
    providers = {
        "site": {"type": "env", "names": ["REGION"]},
        "status": {"type": "http", "url": endpoint.url, "refresh": 0, "key_variable": "PRIVATE"},
        "house": {"type": "motto", "options": {"text": "Fly high."}},
    }
    env = {"REGION": "north", "PRIVATE": "unlisted", "PYTHONPATH": str(tmp_path)}
    proxy = start_proxy(config={"providers": providers}, env=env)

    assert asked(proxy, "Hello")[1] == "provider status has no content: status 503"
    prompt, warning = asked(proxy, "Hello")
    assert all(text in prompt for text in ("REGION=north", "All systems up.", "Fly high."))
    assert (prompt.count("</reference>"), "unlisted" in prompt, warning) == (1, False, "")
    assert asked(proxy, "Hello") == (
        prompt,
        "provider status failed (status 302); using its last good content",
    )
    assert [call.headers["authorization"] for call in endpoint.calls] == ["Bearer unlisted"] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("providers: {a: {type: foldr}}", "providers.a: type: unknown provider 'foldr'"),
        ("providers: {a: {type: folder}}", "providers.a.folder.path"),
        ("modes: {a: {sources: [handbook]}}", "there is no 'handbook'"),
        ("modes: {a: {sources: [memory]}}", "needs the step `memory`"),
    ],
)
def test_a_bad_provider_stops_start_up(tmp_path, text, cause):
    write(tmp_path, {"c.yaml": f"upstream: http://127.0.0.1:9/v1\ndata_dir: data\n{text}"})
    done = run("serve", "--config", tmp_path / "c.yaml")
    assert cause in done.stderr.decode()
    assert b"Traceback" not in done.stderr
