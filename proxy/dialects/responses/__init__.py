"""OpenAI's Responses."""

import re

from proxy.dialects.responses import response
from proxy.dialects.responses.request import ResponsesRequests


class Responses(ResponsesRequests):
    vendor = "openai"
    path = "responses"
    count_path = "responses/input_tokens"
    stream_end = re.compile(
        rb'\n(?:event: ?|data: ?\{"type": ?")response\.(?:completed|incomplete)'
    )

    answer = staticmethod(response.answer)
    assemble = staticmethod(response.assemble)
    reply_items = staticmethod(response.reply_items)
    stream = staticmethod(response.stream)
    write_response = staticmethod(response.write_response)
    write_count = staticmethod(response.write_count)
    write_error = staticmethod(response.write_error)
    write_stream_error = staticmethod(response.write_stream_error)
