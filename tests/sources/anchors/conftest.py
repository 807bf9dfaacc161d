import secrets

import pytest

from tests.support.messages import text_of
from tests.support.upstream import completion


@pytest.fixture
def task():
    return f"book-{secrets.token_hex(4)}"


@pytest.fixture
def model(upstream):
    """Set `write` to a function from a segment to its output, and `notes` to what it notes."""

    class Model:
        notes = "A summary."

        def write(self, segment):
            return f"Here begins the output. In its middle is {segment} It ends on {segment}"

    model = Model()

    async def respond(call):
        if call.purpose:
            return completion(model.notes)
        segment = text_of(call.json["messages"][-1]).rpartition(">\n\n")[2]
        written = model.write(segment)
        return completion(written) if isinstance(written, str) else written

    upstream.respond = respond
    return model
