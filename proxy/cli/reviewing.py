"""What the commands that look back at traffic share."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from proxy.cli.terminal import plain, say

if TYPE_CHECKING:
    from proxy.app.wiring import App
    from proxy.settings import Settings


yes_option = click.option("-y", "--yes", is_flag=True, help="Send without asking first.")


def in_app[T](settings: Settings, work: Callable[[App], Awaitable[T]]) -> T:
    """Run a command's work beside an exchange of its own."""
    import asyncio
    import logging

    from proxy.app.logs import configure_logs
    from proxy.app.wiring import open_app

    async def run() -> T:
        async with open_app(settings) as app:
            return await work(app)

    configure_logs(logging.WARNING)
    return asyncio.run(run())


def progress[T](items: Sequence[T], label: str) -> Iterator[T]:
    hidden = not sys.stderr.isatty()
    with click.progressbar(
        items, label=label, file=sys.stderr, show_pos=True, hidden=hidden
    ) as bar:
        yield from bar


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class ShownNumber(float):
    """A number that a table aligns on the right, and shows in a form of its own."""

    _text: str

    def __new__(cls, text: str) -> ShownNumber:
        figure = super().__new__(cls)
        figure._text = text
        return figure

    def __str__(self) -> str:
        return self._text


def dollars(amount: float | None) -> ShownNumber:
    if amount is None:
        return ShownNumber("-")
    digits = 2 if abs(amount) >= 1 else 4
    return ShownNumber(f"{'-' * (round(amount, digits) < 0)}${abs(amount):,.{digits}f}")


def share(part: float, whole: float) -> ShownNumber:
    return ShownNumber(f"{round(100 * part / whole)}%" if whole else "-")


def confirm_spending(requests: int, tokens: int, cost: float | None, yes: bool) -> None:
    """State the cost on standard error, and go on only if the user agrees."""
    price = "at an unknown price" if cost is None else f"for about {dollars(cost)}"
    say(f"This sends {counted(requests, 'request')}, {tokens:,} input tokens, {price}.", err=True)
    if yes:
        return
    if not sys.stdin.isatty():
        raise click.ClickException("Nothing was sent. Add --yes to go ahead.")
    click.confirm("Send them?", abort=True, err=True)


def side_by_side(columns: Sequence[tuple[str, str]]) -> None:
    """Texts under their titles."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SQUARE, expand=True)
    for title, _ in columns:
        grid.add_column(Text(plain(title)), ratio=1, overflow="fold")
    grid.add_row(*(Text(plain(text)) for _, text in columns))
    Console(width=None if sys.stdout.isatty() else 40 * len(columns) + 20).print(grid)
