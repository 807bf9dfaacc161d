"""What the transports lean on inside other libraries. A failure here names what has moved."""

import asyncio

import aiohttp

from proxy.models.table import litellm_folder
from tests.support.upstream import chunk, streaming


async def test_aiohttp_lets_a_streams_read_timeout_be_turned_off(upstream):
    async def held(call):
        await streaming(call, chunk("Half"))
        await asyncio.sleep(60)

    upstream.respond = held
    timeout = aiohttp.ClientTimeout(sock_read=7)
    async with (
        aiohttp.ClientSession(timeout=timeout) as session,
        session.post(upstream.url) as response,
    ):
        assert response.connection.protocol.read_timeout == 7, (
            "see _HttpResponse in upstream/http.py"
        )


def test_litellm_ships_its_table_and_vocabularies_where_they_are_read():
    folder = litellm_folder()
    assert (folder / "model_prices_and_context_window_backup.json").is_file(), "see models/table.py"
    assert any((folder / "litellm_core_utils/tokenizers").glob("fb374d41*")), "see text/tokens.py"
