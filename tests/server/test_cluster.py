"""Several nodes on one PostgreSQL and one Redis, with no sticky sessions."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from tests.support.archive import records, storage_of
from tests.support.messages import small_talk, user, whole_text
from tests.support.upstream import completion


def test_nodes_take_turns_in_a_summarised_conversation_and_one_dies(start_proxy, upstream, cluster):
    async def respond(call):
        # No two summaries are alike, so a node that wrote its own would show.
        return completion(f"Summary {os.urandom(6).hex()}." if call.purpose else "Noted.")

    def ask(node, turn):
        reply = node.chat(history[: 2 * turn + 1], mode="summary", budget=2000, key=key)
        assert reply.status == 200
        return reply

    upstream.respond = respond
    nodes = [start_proxy(config=cluster) for _ in range(2)]
    with storage_of(nodes[0]) as storage:
        key, _ = storage.client_keys.add("support")
        limited, _ = storage.client_keys.add("trial", rate=3)
    tries = [nodes[n % 2].chat([user("Hi")], key=limited).status for n in range(6)]
    assert tries == [200] * 3 + [429] * 3
    history, prompts = small_talk(90), []
    with ThreadPoolExecutor() as threads:
        for turn in range(90):
            if turn == 50:
                nodes.pop().stop(signal.SIGKILL)
            if turn % 7 == 0:  # a retry, which reaches both at once
                list(threads.map(ask, nodes, [turn] * 2))
                assert len({call.body for call in upstream.calls[-len(nodes) :]}) == 1
            prompts.append(ask(nodes[turn % len(nodes)], turn).sent)

    moves = sum(new[: len(old)] != old for old, new in pairwise(prompts))
    summaries = [call.body for call in upstream.side_calls]
    assert 3 <= moves <= len(summaries) <= moves + 2
    assert len(set(summaries)) == len(summaries)
    assert "Summary " in whole_text(prompts[-1])
    with storage_of(nodes[0]) as storage:
        assert len(records(storage, origin="request")) == len(upstream.calls)
    assert not (nodes[0].data_dir / "ctxmode.db").exists()
