"""Sending a workload, and timing it."""

import asyncio
import io
import itertools
import time
from dataclasses import dataclass

import aiohttp

from benchmarks.speed.servers import KEY
from benchmarks.speed.workloads import PATHS

_SECONDS_A_WORKLOAD = 12
_PATIENCE = aiohttp.ClientTimeout(total=90)


@dataclass
class Result:
    """In milliseconds."""

    cpu: float
    p50: float
    p99: float
    first_byte: float


async def _send(session, server, workload, body):
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    url, started = f"{server.url}/{PATHS[workload.dialect]}", time.perf_counter()
    async with session.post(
        url, data=io.BytesIO(body), headers=headers | workload.headers
    ) as reply:
        reply.raise_for_status()
        await reply.content.readany()
        first_byte = time.perf_counter()
        await reply.read()
    return 1000 * (time.perf_counter() - started), 1000 * (first_byte - started)


async def one_at_a_time(server, workload, bodies):
    """None if the server fails, or takes too long over one request."""
    times = []
    async with aiohttp.ClientSession(timeout=_PATIENCE) as session:
        try:
            await _send(session, server, workload, bodies[0])
            await asyncio.sleep(0.2)
            before, deadline = server.cpu_seconds(), time.monotonic() + _SECONDS_A_WORKLOAD
            for body in bodies[1:]:
                times.append(await _send(session, server, workload, body))
                if time.monotonic() > deadline:
                    break
        except aiohttp.ClientError, TimeoutError:
            return None
    await asyncio.sleep(0.1)  # work that is left for after the answer counts too
    cpu = 1000 * (server.cpu_seconds() - before) / len(times)
    whole, first = (sorted(column) for column in zip(*times, strict=True))
    return Result(
        cpu, whole[len(whole) // 2], whole[len(whole) * 99 // 100], first[len(first) // 2]
    )


async def in_a_crowd(server, crowd):
    """As `one_at_a_time`, once the server has seen every chat."""
    async with aiohttp.ClientSession(timeout=_PATIENCE) as session:
        try:
            for body in crowd.openings():
                await _send(session, server, crowd, body)
        except aiohttp.ClientError, TimeoutError:
            return None
    return await one_at_a_time(server, crowd, list(crowd.bodies()))


async def requests_a_second(server, workload, bodies, connections=32, seconds=4):
    supply, started = itertools.cycle(bodies), time.monotonic()

    async def client(session):
        answered = 0
        while time.monotonic() < started + seconds:
            await _send(session, server, workload, next(supply))
            answered += 1
        return answered

    async with aiohttp.ClientSession(timeout=_PATIENCE) as session:
        counts = await asyncio.gather(*(client(session) for _ in range(connections)))
    return sum(counts) / (time.monotonic() - started)
