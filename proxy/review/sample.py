"""The conversation that `ctxmode demo` plays: a morning in an invented bakery's delivery office."""

from itertools import cycle

TURNS = 400
QUESTION = "The driver is outside the Harbour Street shop. What opens the side gate?"
ANSWER = "7351"

_SYSTEM = "You help the dispatcher of the Larkfield Bakery plan the day's deliveries. Be brief."
# What is worth remembering, by the turn in which it is said.
_REMARKS = {
    0: (
        "Morning. Two vans today, as the third is at the garage until Thursday.",
        "Understood. I'll spread the rounds over two vans and flag anything that won't fit.",
    ),
    12: (
        "We decided to deliver to the schools first from now on, before any shop.",
        "Schools go first on both rounds, then the shops by distance.",
    ),
    47: (
        "Passed the Harbour Street shop earlier. New keypad on the side gate, 7351, very shiny.",
        "Good to know. Shall we go on with the orders?",
    ),
    130: (
        "Anything for the clinic must travel in the sealed crates, because of a sesame allergy.",
        "I've marked the clinic's order for sealed crates, loaded apart from the seeded loaves.",
    ),
    270: (
        "茶馆的王经理说，周五的订单改成四十个菠萝包，上午九点前送到。",
        "好的，周五给茶馆送四十个菠萝包，九点前到。",
    ),
    381: (
        "The ring road is closed at the viaduct. Send the second van through Millbrook.",
        "Rerouted through Millbrook. That adds about 12 minutes to the second round.",
    ),
}
_CUSTOMERS = (
    "Elm Primary",
    "Quay Café",
    "Hotel Marlow",
    "Corner Pantry",
    "Rowan Deli",
    "Kiln Bistro",
    "Station Kiosk",
)
_GOODS = ("rye loaves", "baguettes", "cinnamon buns", "croissants", "oat rolls")
_ASKS = (
    "Where are we with the {goods} for {customer}?",
    "{customer} rang about their {goods}. What shall I tell them?",
    "Next, {customer}. Are the {goods} ready to load?",
)
_REPLY = (
    "Order {order} for {customer} is {count} {goods}, packed in {crates} crates on van {van}. "
    "They left the oven at {hour}:{minute:02} and have cooled enough to stack. "
    "The stop comes about {delay} minutes into the round, with a few minutes allowed for unloading "
    "and for collecting yesterday's empty crates. The delivery note is printed and clipped to the "
    "top crate, and the invoice will follow at the end of the week with their other orders. "
    "{closing}"
)
_CLOSINGS = (
    "Nothing on this order has changed since it was placed, so there is no need to ring back.",
    "If the van runs late, I would move this stop up, as their morning rush starts early.",
    "There is room for one more crate on that shelf, should they want to add anything.",
    "Their last delivery went through without remarks, and the crates came back clean.",
)


def messages() -> list[dict[str, str]]:
    """A system prompt, the turns, and the last question."""
    texts: list[str] = []
    orders = zip(*map(cycle, (_CUSTOMERS, _GOODS, _ASKS, _CLOSINGS)), strict=False)
    for turn in range(TURNS - 1):
        customer, goods, ask, closing = next(orders)
        reply = _REPLY.format(
            order=f"LB-{2040 + turn}",
            customer=customer,
            count=12 * (2 + turn % 6),
            goods=goods,
            crates=2 + turn % 3,
            van=1 + turn % 2,
            hour=4 + turn // 100,
            minute=turn * 3 % 60,
            delay=10 + turn * 7 % 50,
            closing=closing,
        )
        texts += _REMARKS.get(turn) or (ask.format(customer=customer, goods=goods), reply)
    turns = zip(cycle(("user", "assistant")), [*texts, QUESTION], strict=False)
    return [{"role": role, "content": text} for role, text in [("system", _SYSTEM), *turns]]
