import anthropic
import pytest

from tests.support.messages import small_talk, user

pytestmark = pytest.mark.live

LONG = [*small_talk(60, words=60), user("Name one colour.")]


def test_a_real_servers_streams_are_archived_as_the_sdks_read_them(start_live_proxy):
    proxy = start_live_proxy()
    options = {"mode": "window", "budget": 500}
    messages = proxy.sdk(anthropic.Anthropic, path="", **options).messages
    with messages.stream(model="smol", max_tokens=8, messages=LONG) as stream:
        text = stream.get_final_text()
    record = proxy.record(stream.response.headers["x-context-id"])
    assert (record["state"], record["response"]["content"][0]["text"]) == ("complete", text)
    assert messages.count_tokens(model="smol", messages=LONG).input_tokens == record["input_tokens"]

    responses = proxy.sdk(**options).responses
    items = [{"type": "message", **message} for message in LONG]
    events = responses.create(model="smol", max_output_tokens=16, input=items, stream=True)
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    record = proxy.record(events.response.headers["x-context-id"])
    assert record["state"] == "complete" and 0 < record["input_tokens"] <= 500
    assert record["response"]["output"][0]["content"][0]["text"] == text
