"""An overflow is recognised by what it says, and teaches the limit that was passed."""

import json
import secrets

import pytest
from aiohttp import web

from proxy.models.overflow import Overflow, Size, read_overflow
from tests.support.messages import small_talk, tokens, user
from tests.support.upstream import completion

SENT = Size(tokens=9000, output=2000, images=30, data=b" " * 3_000_000)
LONG = [*small_talk(150), user("And now?")]


def read(message, sent=SENT, status=400):
    error = {"message": message, "code": status, "type": "invalid_request_error", "id": "7731"}
    return read_overflow(json.dumps([{"error": error}]).encode(), sent, status)


@pytest.mark.parametrize(
    ("message", "limit", "prompt"),
    [
        ("The maximum context length is 8192 tokens, but the messages have 9100.", 8192, 9100),
        ("Maximum context length: 8,192. You asked for 11,100 (9,100 + 2,000 output).", 8192, 9100),
        ("The context window is 10000 tokens; prompt and output come to 11100.", 10_000, 9100),
        ("Input plus max_tokens is over the context limit: 9100 + 2000 > 10240", 10_240, 9100),
        ("max_tokens is too large: 2000. The context size is 10240, with 9100 used", 10_240, 9100),
        ("inputs + max_new_tokens must be <= 10240. Given 9100 inputs and 2000", 10_240, 9100),
        ("prompt too long: 9100 tokens > 8192 maximum", 8192, 9100),
        ("A token count of 9100 in the prompt exceeds the limit of 8192", 8192, 9100),
        ("Over the token limit of acme-70b-2507: 8192 (requested: 11100)", 8192, 9100),
        ("Cannot keep 9100 tokens: it was loaded with a context length of only 8192", 8192, 9100),
        ("9100 tokens do not fit the 8k context window", 8000, 9100),
        ("The input length should be in the range [1, 8192]", 8192, None),
        ("Max context length is 8192, and the prompt has at least 6193 input tokens", 8192, None),
        ("max_tokens=2000 cannot be greater than max_model_len=1024", 1024, None),
        ("The prompt exceeded the context length by 908 tokens", None, None),
        ("The context window is over its limit (2013)", None, None),
        ("Shorten the messages or the completion. They have 9100, over the 8192 limit", 8192, 9100),
        ("Max context length: 8192. The prompt has 50000 characters (value=50000)", 8192, None),
        ("Please reduce the length of the messages.", None, None),
        ("Input is too long for this model (request id: 20270102)", None, None),
        ('Provider said {"n_prompt_tokens":9100,"n_ctx":8192,"type":"exceed_size"}', 8192, 9100),
        ("输入长度9100超过了模型的最大长度8192", 8192, 9100),
        ("上下文最多支持 8192 个 token，当前请求为 9100 个", 8192, 9100),
        ("Prompt 超长", None, None),
    ],
)
def test_too_many_tokens(message, limit, prompt):
    found = read(message)
    assert found.of in ("window", "input") and (found.limit, found.prompt) == (limit, prompt)


@pytest.mark.parametrize(
    ("message", "status", "expected"),
    [
        ("max_tokens is too large: 2000. At most 1024 completion tokens.", 400, ("output", 1024)),
        ("The valid range of max_tokens is [1, 1024]", 400, ("output", 1024)),
        ("maxOutputTokens is 2000, but its range ends at 1025 (exclusive)", 400, ("output", 1024)),
        ("max_tokens: Input should be less than or equal to 1024", 422, ("output", 1024)),
        ("max_tokens 参数不合法，取值范围为 [1,1024]", 400, ("output", 1024)),
        ("The request has 30 images, exceeding the maximum of 20", 400, ("images", 20)),
        ("At most 4 image(s) per prompt.", 400, ("images", 4)),
        ("Too many images.", 413, ("images", None)),
        ("图片数量超过上限，最多 10 张", 400, ("images", 10)),
        ("The payload of 2.9 MB is over the limit of 2 MB", 400, ("bytes", 2_000_000)),
        ("请求体过大，上限为 1048576 字节", 400, ("bytes", 1_048_576)),
        ("Too many bytes of text: 2900000 > 2000000", 400, ("bytes", 2_000_000)),
        ("The maximum tokens you requested are over the limit of 1024", 400, ("output", 1024)),
        ("No.", 413, ("bytes", None)),
        ("The body is too large for this model: the limit is 8000 tokens", 413, ("window", 8000)),
    ],
)
def test_other_limits(message, status, expected):
    assert read(message, status=status) == Overflow(*expected)


@pytest.mark.parametrize("status", [400, 413])
@pytest.mark.parametrize(
    "message",
    [
        "Request too large on tokens per minute (TPM): limit 6000, requested 9100.",
        "Too many tokens. Wait, and then try again.",
        "This prompt of 9100 tokens exceeds your remaining quota of 500.",
        "You asked for up to 2000 tokens, but can only afford 700.",
        "每分钟输入 token 数超过上限 6000",
    ],
)
def test_an_allowance_is_no_overflow(message, status):
    assert read(message, status=status) is None


@pytest.mark.parametrize(
    "message",
    [
        "context deadline exceeded",
        "Out of memory: 256 MiB were needed, and only 100 MiB are free.",
        "Invalid 'messages[3].name': string too long. The maximum length is 256.",
        "Invalid 'tools': array too long. The maximum length is 128, but it has 140.",
        "messages.4.content.0: the image exceeds the maximum of 1 MB",
        "Use max_completion_tokens: this model does not support max_tokens.",
        "max_tokens must be greater than the thinking budget of 4096 tokens",
        "temperature must be in the range [0, 2]",
        "Only 0 images may be sent to this model.",
        "The access token is over 3600 seconds old.",
    ],
)
def test_another_complaint_is_no_overflow(message):
    assert read(message) is None


@pytest.mark.parametrize(
    "quote", ["the maximum context length is 2048", "输入超过了上下文的最大长度"]
)
def test_a_quotation_of_the_prompt_is_no_overflow(quote):
    sent = SENT._replace(data=json.dumps([user(quote)]).encode())
    assert read(f"Bad value '{quote}'", sent) is None
    assert read(f"Bad value '{quote}'") is not None


def test_an_error_that_is_not_json_is_read():
    page = b"<html><h1>413 Request Entity Too Large</h1><hr>nginx/1.18.0</html>"
    assert read_overflow(page, SENT, 413) == read_overflow(b"", SENT, 413) == Overflow("bytes")


def lesson(proxy, upstream, refuse, messages=LONG, **fields):
    """What the first attempt of a request taught, and the reply to the request."""

    async def respond(call):
        return completion("OK.") if (refusal := refuse(call)) is None else refusal

    upstream.respond = respond
    reply = proxy.chat(messages, {"model": f"m{secrets.token_hex(4)}", **fields}, mode="normal")
    record = proxy.record(reply.id)
    return proxy.record(record["parent"] or reply.id)["notes"]["learned"], reply


def refusal(message):
    return web.json_response({"error": {"message": message}}, status=400)


def test_a_sum_with_the_output_teaches_the_window_alone(proxy, upstream):
    def refuse(call):
        total = tokens(call.json["messages"]) + call.json["max_tokens"]
        said = f"The context window is 9000 tokens; prompt and output come to {total}."
        return refusal(said) if total > 9000 else None

    learned, reply = lesson(proxy, upstream, refuse, max_tokens=4000)
    assert (learned, reply.status) == ({"window": 9000}, 200)


def test_an_output_limit_teaches_nothing_of_the_window(proxy, upstream):
    def refuse(call):
        return refusal("max_tokens may be at most 4096") if call.json["max_tokens"] > 4096 else None

    learned, reply = lesson(proxy, upstream, refuse, max_tokens=8000)
    assert (learned, reply.status) == ({"max_output": 4096}, 200)
    replanned = proxy.command("replay", reply.id, "--dry-run", "--mode", "window")
    assert json.loads(replanned)["max_tokens"] == 4096


def test_too_many_pictures_teach_their_limit(proxy, upstream):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}

    def refuse(call):
        return refusal("Too many images: the limit is 2.")

    learned, _ = lesson(proxy, upstream, refuse, [user([picture] * 3)])
    assert learned == {"max_images": 2}


def test_too_many_bytes_of_text_bring_a_shorter_prompt(proxy, upstream):
    def refuse(call):
        return web.Response(status=413) if len(json.dumps(call.json)) > 20_000 else None

    learned, reply = lesson(proxy, upstream, refuse)
    assert reply.status == 200 and learned["max_bytes"] < len(json.dumps(LONG))
