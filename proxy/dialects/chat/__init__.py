"""OpenAI's chat completions."""

import re

from proxy.dialects.chat import request, response


class Chat:
    name = "chat"
    path = "chat/completions"
    stream_end = re.compile(rb"\ndata: ?\[DONE\]")

    parse = staticmethod(request.parse)
    read = staticmethod(request.read)
    render = staticmethod(request.render)
    with_items = staticmethod(request.with_items)
    write_request = staticmethod(request.write_request)

    answer = staticmethod(response.answer)
    assemble = staticmethod(response.assemble)
    reply_items = staticmethod(response.reply_items)
    stream = staticmethod(response.stream)
    write_response = staticmethod(response.write_response)
    write_error = staticmethod(response.write_error)
    write_stream_error = staticmethod(response.write_stream_error)
