"""Seeded random expressions, grown from the rules and fields of the modules in `areas/`.

An area's `RULES` maps a symbol, such as `str`, to the SQL that can stand for it. A `{symbol}` in a rule is
grown in turn, and `{bool v=int}` is a `bool` in which the lambda variable `v` may serve as an `int`. A rule
without any is a leaf. An area's `FIELDS` maps a field's name to its symbol, its SQL type and its values.
Areas share their symbols, so that every family is nested in every other.
"""

import importlib
import pkgutil
import random
import re
from collections import defaultdict

from tools.spark import areas

_HOLE = re.compile(r"\{([a-z_]+)((?: \w+=[a-z_]+)*)\}")
NULL_RATE = 0.06


class Grammar:
    def __init__(self) -> None:
        self.fields: dict[str, tuple[str, str, list]] = {}
        self.roots: dict[str, list[str]] = {}
        modules = {
            module.name: importlib.import_module(f"{areas.__name__}.{module.name}")
            for module in pkgutil.iter_modules(areas.__path__)
        }
        self._names = defaultdict(list)
        for module in modules.values():
            self.fields |= module.FIELDS
        for name, (symbol, _, _) in self.fields.items():
            self._names[symbol].append(name)
        self._symbols = {symbol for module in modules.values() for symbol in module.RULES} | set(self._names)
        self._leaves, self._branches = defaultdict(list), defaultdict(list)
        for area, module in modules.items():
            self.roots[area] = []
            for symbol, rules in module.RULES.items():
                for rule in rules:
                    if any(hole[1] in self._symbols for hole in _HOLE.finditer(rule)):
                        self._branches[symbol].append(rule)
                        self.roots[area].append(rule)
                    else:
                        self._leaves[symbol].append(rule)

    def cases(self, seed: int, count: int, chosen: list[str], containing: str, depth: int) -> list[dict]:
        """Each is rooted in a rule of the chosen areas, or of any, that holds the regex `containing`."""
        roots = [
            rule for area in chosen or self.roots for rule in self.roots[area] if re.search(containing, rule)
        ]
        if not roots:
            raise SystemExit("No rule matches.")
        dice = random.Random(seed)
        cases = []
        for _ in range(count):
            record: dict = {}
            expression = self._fill(dice.choice(roots), dice.randrange(depth), {}, record, dice)
            cases.append({"expr": expression, "record": record})
        return cases

    def _fill(self, rule: str, depth: int, scope: dict[str, str], record: dict, dice: random.Random) -> str:
        def grow(hole: re.Match) -> str:
            symbol = hole[1]
            if symbol not in self._symbols:
                return hole[0]
            inner = scope | dict(binding.split("=") for binding in hole[2].split())
            variables = [name for name, kind in inner.items() if kind == symbol]
            names, leaves, branches = self._names[symbol], self._leaves[symbol], self._branches[symbol]
            # A lambda's body is worth a level even at the bottom, or it would seldom use its variable.
            wants_branch = hole[2] or (depth > 0 and dice.random() < 0.6)
            if branches and (wants_branch or not (variables or names or leaves)):
                return self._fill(dice.choice(branches), depth - 1, inner, record, dice)
            if variables and (dice.random() < 0.8 or not (names or leaves)):
                return dice.choice(variables)
            if names and (not leaves or dice.random() < 0.7):
                name = dice.choice(names)
                record.setdefault(
                    name, None if dice.random() < NULL_RATE else dice.choice(self.fields[name][2])
                )
                return name
            return dice.choice(leaves)

        return _HOLE.sub(grow, rule)
