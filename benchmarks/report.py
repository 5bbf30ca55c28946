"""Compares measurements, and words the figures."""

import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks.measuring import RESULTS_COMPARED, WARM, Measurement


@dataclass(frozen=True)
class Ratio:
    """The ratio of two medians, and each round's own ratio."""

    median: float
    rounds: list[float]

    def __str__(self) -> str:
        return f"{self.median:.2f} ({min(self.rounds):.2f} to {max(self.rounds):.2f})"


def ratio(
    ours: Sequence[Measurement], theirs: Sequence[Measurement], of="records_a_second", factor=1
) -> Ratio:
    rounds = [factor * getattr(a, of) / getattr(b, of) for a, b in zip(ours, theirs, strict=True)]
    return Ratio(factor * median(ours, of) / median(theirs, of), rounds)


def geometric_mean(ratios: Iterable[Ratio]) -> Ratio:
    medians, rounds = zip(*((each.median, each.rounds) for each in ratios), strict=True)
    return Ratio(
        statistics.geometric_mean(medians), [*map(statistics.geometric_mean, zip(*rounds, strict=True))]
    )


def median(taken: Sequence[Measurement], of="records_a_second") -> float:
    return statistics.median(getattr(each, of) for each in taken)


def spread(values: Sequence[float], style=".2f") -> str:
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def show(name: str, taken: Sequence[Measurement]) -> None:
    speed = spread([each.records_a_second / 1000 for each in taken], ".0f")
    compiling = median(taken, "compiling")
    print(
        f"    {name:28}{speed:>18} thousand records/s"
        f"{median(taken, 'cpu_microseconds'):7.1f} µs CPU{median(taken, 'memory_mib'):6.0f} MiB"
        + (f"  JIT {compiling:.0%} of CPU" if compiling > 0 else "")
        + (", NOT WARM: raise --size" if compiling >= WARM else ""),
        flush=True,
    )


def show_ratios(title: str, ratios: dict[str, Ratio]) -> None:
    print(f"  {title}")
    for name, each in (ratios | {"Geometric mean": geometric_mean(ratios.values())}).items():
        print(f"    {name:18}{each}", flush=True)


def require_agreement(*measured: Sequence[Measurement], read=json.loads) -> None:
    """Every round of every contender must have written the same keys and values, in the same order."""
    first, *others = (
        [(key, read(value)) for key, value in each.results] for taken in measured for each in taken
    )
    assert len(first) == RESULTS_COMPARED, f"Only {len(first)} results were written"
    for other in others:
        for expected, found in zip(first, other, strict=True):
            assert found == expected, f"The contenders disagree:\n{expected}\n{found}"
