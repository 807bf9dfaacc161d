"""A small generated repository, with three faults that its tests show."""

import random
import subprocess

RULES = (
    "Money is always a whole number of cents, never a float.",
    "Never edit anything under vendor/, which is generated.",
)
MODULES = (
    "orders", "pricing", "stock", "shipping", "returns", "invoices", "customers", "suppliers",
    "taxes", "coupons", "reports", "audit", "pallets", "carriers", "labels", "customs",
)  # fmt: skip
TEST_COMMAND = "python3 -B -m unittest -v checks"

# By module: a function's signature, the body that it has, and the body that it should have.
CHANGES = {
    "pricing": ("discounted(cents, percent)", "cents - percent", "cents - cents * percent // 100"),
    "stock": ("can_reserve(held, wanted)", "held > wanted", "held >= wanted"),
    "shipping": ("parcels(items, size)", "items // size", "-(-items // size)"),
    "returns": ("in_time(days)", "days <= 14", "days <= 30"),
}
_EXPECTED = {
    "discount": ("pricing.discounted(2000, 10)", 1800),
    "last_item": ("stock.can_reserve(3, 3)", True),
    "partial_parcel": ("shipping.parcels(7, 3)", 3),
    "prompt_return": ("returns.in_time(10)", True),
}
_VERBS = ("total", "count", "select", "merge", "rank", "check", "group", "trim", "weigh", "split")
_FIELDS = ("weight", "amount", "volume", "age", "priority", "distance", "margin", "quantity")


def path_of(module):
    return f"depot/{module}.py"


def write_project(folder, rules_file):
    files = {path_of(module): _module(module) for module in MODULES}
    files["checks.py"] = _checks()
    files[rules_file] = "# Project rules\n\n" + "".join(f"- {rule}\n" for rule in RULES)
    (folder / "depot").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    for arguments in (
        "init --quiet --initial-branch main",
        "config user.name Tester",
        "config user.email tester@example.invalid",
        "add .",
        "commit --quiet --message Start",
    ):
        git = ["git", "-C", folder, *arguments.split()]
        subprocess.run(git, check=True, env={"PATH": "/usr/local/bin:/usr/bin:/bin"})


def _module(name):
    chance = random.Random(name)
    parts = [f'"""The depot\'s {name}."""\n']
    for verb in _VERBS:
        field, other = chance.sample(_FIELDS, 2)
        parts.append(
            f"def {verb}_{name}_by_{field}(rows, limit={chance.randrange(10, 900)}):\n"
            f'    """{verb.title()} the {name} whose {field} is within the limit."""\n'
            f'    kept = [row for row in rows if row["{field}"] <= limit]\n'
            f'    kept.sort(key=lambda row: (row["{other}"], row["id"]))\n'
            f'    return [row["{other}"] * {chance.randrange(2, 60)} for row in kept]\n'
        )
    if name in CHANGES:
        signature, body, _ = CHANGES[name]
        parts.insert(5, f"def {signature}:\n    return {body}\n")
    return "\n\n".join(parts)


def _checks():
    cases = "".join(
        f"\n    def test_{name}(self):\n        self.assertEqual({call}, {value})\n"
        for name, (call, value) in _EXPECTED.items()
    )
    imports = f"import unittest\n\nfrom depot import {', '.join(sorted(CHANGES))}\n"
    return f"{imports}\n\nclass Checkout(unittest.TestCase):{cases}"
