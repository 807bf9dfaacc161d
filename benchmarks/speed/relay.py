"""The yardstick: FastAPI and aiohttp, parsing the JSON and doing nothing else.

Its arguments are the port and the upstream's base URL.
"""

import functools
import sys

import aiohttp
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

app = FastAPI()
app.add_api_route("/healthz", lambda: "ok")
session = functools.cache(aiohttp.ClientSession)


@app.post("/v1/{path:path}")
async def forward(request: Request):
    fields = orjson.loads(await request.body())
    url = f"{sys.argv[2]}/{request.path_params['path']}"
    upstream = await session().post(url, data=orjson.dumps(fields))
    if fields.get("stream"):
        return StreamingResponse(upstream.content.iter_any(), media_type=upstream.content_type)
    return Response(await upstream.read(), upstream.status, media_type=upstream.content_type)


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
