"""What a call of a user's Python function costs beyond its body. Target: 1 µs."""

import worker
from benchmarks.suite.anonymizing import seconds
from worker.sql.expression import Expression

CALLS = 100_000


def shouted(text: str) -> str:
    return text.upper()


def scaled(number: float, factor: int) -> float:
    return number * factor


def run(bench):
    print("| Expression | In an expression (µs) | Called directly (µs) | Cost (µs) |\n|---|--:|--:|--:|")
    for body, text, arguments in ((shouted, "shouted(a)", ["pump"]), (scaled, "scaled(a, b)", [2.5, 3])):
        worker.function(body)
        both = (Expression(text).evaluate, body)
        ours, direct = (seconds(function, [arguments] * CALLS) / CALLS * 1e6 for function in both)
        print(f"| `{text}` | {ours:.2f} | {direct:.2f} | {ours - direct:.2f} |")
