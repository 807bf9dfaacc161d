"""`ctxmode run`, with a stand-in for the client."""

import json
import os
import pty
import signal

import httpx
import psutil
import pytest
from aiohttp import web

from proxy.cli.commands.run import DEFAULT_MODE
from tests.cli.stand_in import StandIn
from tests.support.messages import small_talk
from tests.support.proxy import eventually, run


@pytest.fixture
def stand_in(tmp_path, upstream):
    return StandIn(tmp_path, upstream)


def test_both_sdks_reach_their_own_upstreams_with_their_own_keys(stand_in, upstream):
    async def respond(call):
        if call.path.endswith("/messages"):
            return web.json_response({"type": "message", "content": [], "stop_reason": "end_turn"})
        return await upstream.numbered(call)

    upstream.respond = respond
    stand_in.variables["HTTP_PROXY"] = "http://127.0.0.1:9"
    stand_in.variables["no_proxy"] = upstream.url.split("/")[2]
    done = stand_in.run("""
        import anthropic, openai
        asked = {"model": "made-up", "messages": [{"role": "user", "content": "Hello"}]}
        print(openai.OpenAI(api_key="one").chat.completions.create(**asked).choices[0].message.content)
        anthropic.Anthropic(auth_token="two").messages.create(max_tokens=9, **asked)
        print("A complaint.", file=sys.stderr)
        sys.exit(7)
    """)
    assert (done.returncode, done.stdout) == (7, "Answer 1.\n")
    chat, message = upstream.calls
    assert (chat.path, chat.headers["authorization"]) == ("/v1/chat/completions", "Bearer one")
    assert (message.path, message.headers["authorization"]) == (
        "/anthropic/v1/messages",
        "Bearer two",
    )
    complaint, summary = done.stderr.splitlines()
    assert complaint == "A complaint."
    assert summary.startswith(f"ctxmode: 2 requests in mode {DEFAULT_MODE}; sent ")
    assert (stand_in.data_dir / "run.log").read_text().count("event='request'") == 2


def test_the_environment_gains_only_what_points_at_the_proxy(stand_in):
    stand_in.variables |= {"NO_PROXY": "example.test", "LC_ALL": "C.UTF-8"}
    done = stand_in.run("print(json.dumps(dict(os.environ)))")
    seen = json.loads(done.stdout)
    changed = {name for name in seen if seen[name] != stand_in.variables.get(name)}
    urls = {"OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"}
    assert changed == urls | {"NO_PROXY", "no_proxy"}
    assert seen["no_proxy"] == seen["NO_PROXY"] == "example.test,127.0.0.1,localhost"
    assert done.stderr == "ctxmode: no prompt came through the proxy.\n"


def test_the_options_apply_and_the_summary_counts_this_run_alone(stand_in, upstream):
    stand_in.variables["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
    options = ("--upstream", upstream.url, "--mode", "window", "--budget", "500")
    with stand_in.start(f"chat(earlier={small_talk(60)}); print(); input()", *options) as first:
        first.stdout.readline()
        assert "2 requests" in stand_in.run("chat(); chat()", *options).stderr
        _, summary = first.communicate("\n")
    record = stand_in.records()[0]
    sent, received = record["tokens_sent"], record["tokens_received"]
    assert sent <= 500 < received
    assert summary.startswith(f"ctxmode: 1 request in mode window; sent {sent} of {received:,} ")
    assert "saved about $" in summary


def test_a_rotating_token_is_one_tenant_that_no_other_caller_reaches(stand_in, upstream):
    code = "chat(key='first'); chat(key='second'); print(os.environ['OPENAI_BASE_URL']); input()"
    with stand_in.start(code) as running:
        url = running.stdout.readline().strip()
        origin, _, ticket = url.removesuffix("/v1").partition("/0/t/")
        with httpx.Client(base_url=origin, trust_env=False) as other:
            for base in ("", "/0", f"/0/t/{ticket[::-1]}", f"/7/t/{ticket}"):
                answer = other.get(f"{base}/v1/models", headers={"authorization": "Bearer first"})
                assert answer.status_code == 404
            assert len(upstream.calls) == 2
            other.get("/0/v1/models", headers={"x-ctxmode-ticket": ticket})
            assert ticket not in str(upstream.calls[2].headers)
        running.communicate("\n")
    stand_in.run("chat('Goodbye', key='third')")
    assert [record["tenant"] for record in stand_in.records()] == ["run"] * 3
    assert upstream.calls[-1].headers["authorization"] == "Bearer third"


def test_a_servers_client_keys_are_not_asked_of_the_program(stand_in, upstream):
    run("keys", "add", "ann", "--data-dir", stand_in.data_dir)
    assert stand_in.run("print(chat(key='own'))", "--tenant", "ann").stdout == "200\n"
    assert upstream.calls[0].headers["authorization"] == "Bearer own"
    assert stand_in.records()[0]["tenant"] == "ann"


def test_signals_reach_the_program_and_the_proxy_outlives_them(stand_in):
    code = """
        caught = {signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1}
        signal.pthread_sigmask(signal.SIG_BLOCK, caught)
        print("ready")
        while True:
            print(signal.sigwait(caught).name, chat())
    """
    with stand_in.start(code) as running:
        running.stdout.readline()
        for name in ("SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1"):
            running.send_signal(getattr(signal, name))
            assert running.stdout.readline() == f"{name} 200\n"
        running.terminate()
        assert "4 requests" in running.stderr.read()
    assert running.returncode == 128 + signal.SIGTERM


def test_a_program_that_suspends_itself_suspends_the_run(stand_in):
    code = "for _ in range(30): signal.raise_signal(signal.SIGSTOP); print(chat())"
    with stand_in.start(code) as running:
        # Many times, since which of ctxmode's threads gets a signal is a matter of chance.
        for _ in range(30):
            eventually(lambda: psutil.Process(running.pid).status() == psutil.STATUS_STOPPED, 60)
            running.send_signal(signal.SIGCONT)
            assert running.stdout.readline() == "200\n"


def test_ctrl_c_at_a_terminal_arrives_once(stand_in):
    code = """
        caught = {signal.SIGINT, signal.SIGTERM}
        signal.pthread_sigmask(signal.SIG_BLOCK, caught)
        print("ready")
        while (number := signal.sigwait(caught)) == signal.SIGINT:
            print(number.name)
    """
    keyboard, terminal = pty.openpty()
    name = os.ttyname(terminal)
    # The first terminal that a session's leader opens becomes its own.
    with stand_in.start(code, preexec_fn=lambda: os.open(name, os.O_RDWR)) as running:
        running.stdout.readline()
        # While it is stopped, ctxmode cannot pass one on in time to merge with the first.
        running.send_signal(signal.SIGSTOP)
        os.write(keyboard, b"\x03")
        assert running.stdout.readline() == "SIGINT\n"
        running.send_signal(signal.SIGCONT)
        running.terminate()
        assert running.stdout.read() == ""
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("options", "variables", "complaint"),
    [
        (["--mode", "agnet"], {}, "agnet"),
        (["--budget", "plenty"], {}, "--budget"),
        ([], {"ANTHROPIC_BASE_URL": "127.0.0.1:9"}, "ANTHROPIC_BASE_URL: expected a base URL"),
    ],
)
def test_a_mistake_is_named_before_the_program_starts(stand_in, options, variables, complaint):
    stand_in.variables |= variables
    done = stand_in.run("print('started')", *options)
    assert done.returncode != 0
    assert (done.stdout, complaint in done.stderr) == ("", True)


def test_a_missing_program(stand_in):
    done = run("run", "--", "no-such-client", env=stand_in.variables)
    assert (done.returncode, b"no-such-client: no such program" in done.stderr) == (127, True)
