from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, table, write_json

if TYPE_CHECKING:
    from proxy.modes.mode import Mode
    from proxy.modes.worked import WorkedBudget
    from proxy.settings import Settings


@click.command("modes")
@click.argument("name", required=False)
@click.option("--model", default="gpt-5-mini", show_default=True, help="Work budgets out for this.")
@json_option
@with_settings()
def command(settings: Settings, name: str | None, model: str, as_json: bool) -> None:
    """List the modes, or show one with every option and its budget."""
    from proxy.app.modes import load_catalog
    from proxy.models.table import Models
    from proxy.modes.worked import work_out

    catalog, described = load_catalog(settings), Models(settings.models).named(model)
    modes = [catalog.select(name).mode] if name else list(catalog.modes.values())
    worked = [(mode, work_out(mode, described, settings.core)) for mode in modes]
    if as_json:
        write_json([{**mode.model_dump(mode="json"), "budget": budget} for mode, budget in worked])
    elif name:
        _show(*worked[0])
    else:
        rows = [
            (mode.id, budget.available if mode.rewrites else None, mode.description)
            for mode, budget in worked
        ]
        table(("mode", "tokens", "what is sent"), rows)
        say(f"\n`tokens` is the room for a request to {model}. Details: ctxmode modes NAME")
        say("Add `cache` to any mode to reuse answers, or `observe` to try it without effect.")
    for mode, budget in worked:
        if budget.warning:
            say(f"Warning: in {mode.id}, {budget.warning}.", err=True)


def _show(mode: Mode, budget: WorkedBudget) -> None:
    import yaml

    say(yaml.safe_dump(mode.model_dump(mode="json"), sort_keys=False, allow_unicode=True))
    rows = [
        ("window", budget.window),
        ("less output and margin", budget.output_and_margin),
        ("limit, with the mode's cap", budget.limit),
        ("less the mode's system prompt", budget.system),
        ("less the config's core items", budget.core),
        ("room for the request", budget.available),
        *((f"  {name} share", tokens) for name, tokens in budget.shares.items() if mode.sources),
    ]
    table((budget.model, "tokens"), rows)
