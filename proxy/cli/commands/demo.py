from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.reviewing import in_app, progress, share
from proxy.cli.terminal import say, table, write_json

if TYPE_CHECKING:
    from proxy.app.wiring import App
    from proxy.review.demo import Showing
    from proxy.settings import Settings


@click.command("demo")
@json_option
@with_settings()
def command(settings: Settings, as_json: bool) -> None:
    """Play a sample conversation through each mode. It needs no key and no network."""
    from proxy.review import sample
    from proxy.review.demo import BUDGET, TURNS_COUNTED, USER, play
    from proxy.settings import Settings

    async def run(app: App) -> dict[str, Showing]:
        modes = list(app.modes.catalog.modes.values())
        tenant = app.storage.tenant()
        return {
            mode.id: await play(app.exchange, mode, tenant) for mode in progress(modes, "Playing")
        }

    # Only the stores are taken from the settings, as the rest could name a real model or service.
    stores = {name: getattr(settings, name) for name in ("data_dir", "postgres_url", "redis_url")}
    shown = in_app(Settings(**stores, api_key=settings.api_key), run)
    if as_json:
        write_json(shown)
        return
    say(f"The last {TURNS_COUNTED} of {sample.TURNS} turns, in a budget of {BUDGET:,} tokens.")
    say(f"It ends: {sample.QUESTION}\n")
    untouched = shown["full"].billed_tokens
    table(
        ("mode", "last prompt", "sent in all", "billed", "of full", "has the answer", "record"),
        [
            (
                mode,
                showing.last_prompt_tokens,
                showing.sent_tokens,
                showing.billed_tokens,
                share(showing.billed_tokens, untouched),
                "yes" if showing.has_answer else "no",
                showing.id,
            )
            for mode, showing in shown.items()
        ],
    )
    say("\nBilled is an estimate of input tokens, with a cached prefix at a tenth of the price.")
    say("One earlier turn warms that cache. It is left out here, and counts in `ctxmode stats`.")
    say("The built-in echo model stands in for a real one, so its summaries hold no facts.\n")
    is_elsewhere = settings.data_dir != Settings().data_dir
    rewritten = [s for s in shown.values() if s.sent_tokens < s.received_tokens]
    lost = next((s.id for s in reversed(rewritten) if not s.has_answer), "last")
    kept = next((s.id for s in rewritten[::-1] if s.has_answer), "last")
    say(f"Explore the records{', with the same --data-dir' * is_elsewhere}:")
    say(f"  ctxmode why {lost} {sample.ANSWER}")
    say(f"  ctxmode diff {kept}")
    say("  ctxmode serve                 # then open the Inspector link")
    say(f"  ctxmode forget --user {USER}    # removes them")
