"""Lists the classes of the aggregate functions in the manual's order, and finds one by its SQL name."""

from worker.sql.aggregates import counts, percentiles, picks, sets, sums
from worker.sql.aggregates.accumulator import Accumulator

ACCUMULATORS: tuple[type[Accumulator], ...] = (
    counts.Count,
    sets.CountDistinct,
    counts.CountIf,
    sums.Sum,
    sums.Average,
    picks.Min,
    picks.Max,
    picks.First,
    picks.Last,
    picks.MinBy,
    picks.MaxBy,
    sums.StandardDeviation,
    sums.Variance,
    sums.PopulationDeviation,
    sums.PopulationVariance,
    counts.BoolAnd,
    counts.BoolOr,
    sets.CollectSet,
    percentiles.PercentileApprox,
)

BY_NAME = {name: kind for kind in ACCUMULATORS if kind is not sets.CountDistinct for name in kind.names}
