"""OpenAI's chat completions."""

import re

from proxy.dialects.chat import response
from proxy.dialects.chat.request import ChatRequests


class Chat(ChatRequests):
    vendor = "openai"
    path = "chat/completions"
    count_path = "chat/completions/input_tokens"
    stream_end = re.compile(rb"\ndata: ?\[DONE\]")

    answer = staticmethod(response.answer)
    assemble = staticmethod(response.assemble)
    reply_items = staticmethod(response.reply_items)
    stream = staticmethod(response.stream)
    write_response = staticmethod(response.write_response)
    write_count = staticmethod(response.write_count)
    write_error = staticmethod(response.write_error)
    write_stream_error = staticmethod(response.write_stream_error)
