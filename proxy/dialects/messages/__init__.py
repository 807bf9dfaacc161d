"""Anthropic's Messages."""

import re

from proxy.dialects.messages import response
from proxy.dialects.messages.request import MessagesRequests


class Messages(MessagesRequests):
    vendor = "anthropic"
    path = "messages"
    count_path = "messages/count_tokens"
    stream_end = re.compile(rb'\n(?:event: ?|data: ?\{"type": ?")message_stop')

    answer = staticmethod(response.answer)
    assemble = staticmethod(response.assemble)
    reply_items = staticmethod(response.reply_items)
    stream = staticmethod(response.stream)
    write_response = staticmethod(response.write_response)
    write_count = staticmethod(response.write_count)
    write_error = staticmethod(response.write_error)
    write_stream_error = staticmethod(response.write_stream_error)
