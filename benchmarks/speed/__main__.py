"""Times ctxmode beside a bare relay, LiteLLM's proxy and Headroom, on Linux.

All run in turn against one local upstream, with ctxmode's archive and log on. Compare figures only
within one run. `CTXMODE_*` variables apply, so other backends can be timed too.
"""

import asyncio
import contextlib
import itertools
from pathlib import Path

import click

from benchmarks.speed import workloads
from benchmarks.speed.measuring import in_a_crowd, one_at_a_time, requests_a_second
from benchmarks.speed.servers import PEERS, install, running


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def figure(value):
    return (
        f"{value:,.0f}"
        if abs(value) >= 100
        else f"{value:.1f}"
        if abs(value) >= 10
        else f"{value:.2f}"
    )


def cpu_heading(title, subject, servers):
    heading(title, subject, *servers, "ctxmode / relay", "Best peer / ctxmode")


def cpu_row(name, results):
    ours = results["ctxmode"]
    peers = [result.cpu for key, result in results.items() if result and key in PEERS]
    row(
        name,
        *(figure(result.cpu) if result else "failed" for result in results.values()),
        f"{ours.cpu / results['relay'].cpu:.1f}x" if ours else "",
        f"{min(peers) / ours.cpu:.1f}x" if ours and peers else "",
    )


def memory_row(servers):
    row("MB afterwards", *(figure(server.megabytes()) for server in servers.values()), "", "")


async def crowds(servers, languages, sizes):
    cpu_heading("CPU for the next turn of a 100k chat, in ms", "Live chats", servers)
    for live, language in itertools.product(sizes, languages):
        crowd = workloads.Crowd(live, language)
        results = {key: await in_a_crowd(server, crowd) for key, server in servers.items()}
        cpu_row(f"{live:,}, {language}", results)
        memory_row(servers)


async def side_by_side(upstream, servers, languages):
    heading("Start-up", "", *servers)
    row("Seconds until ready", *(figure(server.start_up) for server in servers.values()))
    row("MB when idle", *(figure(server.megabytes()) for server in servers.values()))
    short = next(workloads.against_peers("en"))
    rates = [await requests_a_second(s, short, list(short.bodies())) for s in servers.values()]
    row("Short requests a second, 32 connections", *map(figure, rates))

    cpu_heading("CPU a request, in ms", "Workload", servers)
    added = []
    for workload in (each for language in languages for each in workloads.against_peers(language)):
        bodies, name = list(workload.bodies()), f"{workload.name}, {workload.language}"
        direct = await one_at_a_time(upstream, workload, bodies)
        results = {key: await one_at_a_time(s, workload, bodies) for key, s in servers.items()}
        cpu_row(name, results)
        added.append((name, [_added(result, direct) for result in results.values()]))
    memory_row(servers)

    heading("Time added, in ms: median / 99th percentile / to the first byte", "Workload", *servers)
    for name, cells in added:
        row(name, *cells)


def _added(result, direct):
    if result is None:
        return "failed"
    times = (
        result.p50 - direct.p50,
        result.p99 - direct.p99,
        result.first_byte - direct.first_byte,
    )
    return " / ".join(map(figure, times))


async def mode_by_mode(server):
    heading(
        "CPU for the next turn of a 100k chat, in ms (and against budget)", "Mode", *workloads.PATHS
    )
    baseline = {}
    for across in zip(*map(workloads.every_mode, workloads.PATHS), strict=True):
        cells = []
        for workload in across:
            result = await one_at_a_time(server, workload, list(workload.bodies()))
            budget = baseline.setdefault(workload.dialect, result).cpu
            cells.append(
                f"{figure(result.cpu)} ({result.cpu / budget:.1f}x)" if result else "failed"
            )
        row(across[0].name, *cells)


@click.command(help=__doc__)
@click.option("--peers/--no-peers", default=True, help="Install and time the peers.")
@click.option("--peers-in", type=Path, default=".bench", help="Where their environments go.")
@click.option(
    "--language", "languages", multiple=True, default=("en", "zh"), type=click.Choice(["en", "zh"])
)
@click.option("--modes", is_flag=True, help="Instead, time every mode in every dialect.")
@click.option(
    "--live",
    multiple=True,
    default=(1, 200, 2000),
    type=click.IntRange(1),
    help="How many chats take turns.",
)
@click.option("--crowds-only", is_flag=True, help="Time only the chats that take turns.")
def main(peers, peers_in, languages, modes, live, crowds_only):
    names = ["ctxmode"] if modes else ["relay", "ctxmode", *(PEERS if peers else ())]
    for peer in (name for name in names if name in PEERS):
        print(peer, install(peer, peers_in.absolute()))
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(running("upstream"))
        servers = {
            name: stack.enter_context(running(name, upstream.url, peers_in.absolute()))
            for name in names
        }
        if modes:
            asyncio.run(mode_by_mode(servers["ctxmode"]))
            return
        if not crowds_only:
            asyncio.run(side_by_side(upstream, servers, languages))
        asyncio.run(crowds(servers, languages, live))


main()
