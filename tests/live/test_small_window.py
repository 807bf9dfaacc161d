import openai
import pytest

from tests.support.messages import small_talk, user

pytestmark = pytest.mark.live


def test_a_conversation_that_the_server_refuses_is_answered_through_the_proxy(
    llama, start_live_proxy
):
    request = {
        "model": "smol",
        "messages": [*small_talk(60, words=60), user("Name one colour.")],
        "max_tokens": 16,
    }
    with pytest.raises(openai.BadRequestError, match="exceeds the available context size"):
        openai.OpenAI(base_url=llama.url, api_key="none").chat.completions.create(**request)

    proxy = start_live_proxy(config={"models": {"smol": {"window": llama.window}}})
    for mode in ("normal", "window"):
        answer = proxy.sdk(mode=mode).chat.completions.create(**request)
        assert answer.choices[0].message.content
        assert 500 < answer.usage.prompt_tokens < llama.window
