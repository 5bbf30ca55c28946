"""Arrays of evenly spaced integers, dates or timestamps."""

from itertools import count, takewhile

from worker.records.types import DATE, INTEGER_BITS, NULL, TIMESTAMP, TIMESTAMP_NTZ, ArrayType, IntervalType
from worker.sql.calendar import arithmetic
from worker.sql.calendar.days import DAY, quotient
from worker.sql.calendar.zones import Zone
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.errors import ExpressionError
from worker.sql.functions.array_arguments import family, is_written_null
from worker.sql.functions.time_arguments import zone_of
from worker.sql.limits import reserve_elements

_SHORTEST_MONTH = 28 * DAY


@family.rule(spends=True)
def sequence(call: Call, start: Code, stop: Code, step: Code | None = None) -> Code:
    """The integers, dates or timestamps from `start` up to and including `stop`. The step of times is an
    INTERVAL. By default it is 1, or a day, in the direction of `stop`.

    sequence(5, 1, -2) => [5,3,1]
    sequence(DATE '2024-01-31', DATE '2024-03-01', INTERVAL 1 MONTH) => ["2024-01-31","2024-02-29"]
    """
    steps = [step] if step else []
    kind = call.common_type(start.type, stop.type)
    if kind is NULL and step and isinstance(step.type, IntervalType):
        kind = TIMESTAMP
    if kind not in (DATE, TIMESTAMP, TIMESTAMP_NTZ):
        bounds = call.unify(start, stop, *steps)
        kind = bounds[0].type
        if kind not in INTEGER_BITS and (kind is not NULL or is_written_null(start)):
            raise call.wrong_type(bounds[0], "integers, dates or timestamps")
        return call.apply(ArrayType(kind), _integers, *bounds)
    if step and not isinstance(step.type, IntervalType):
        raise call.wrong_type(step, "an INTERVAL as the step")
    by_months = step is not None and isinstance(step.type, IntervalType) and step.type.counts_months
    zone = zone_of(call, kind)

    def times(first: int, last: int, length: int | None = None) -> list[int]:
        if length is None:
            length = DAY if first <= last else -DAY
        if kind is not DATE:
            return _instants(first, last, length, by_months, zone)
        if length == 0 or (abs(length) < DAY and not by_months):
            raise _bad_step("between dates, the step is at least a day")
        instants = _instants(zone.start_of(first), zone.start_of(last), length, by_months, zone)
        return [*map(zone.date_of, instants)]

    return call.apply(ArrayType(kind), times, call.cast(start, kind), call.cast(stop, kind), *steps)


def _integers(start: int, stop: int, step: int | None = None) -> list[int]:
    if step is None:
        step = 1 if start <= stop else -1
    length = _reserve(start, stop, step)
    return [*range(start, start + length * step, step)] if step else [start]


def _instants(start: int, stop: int, step: int, by_months: bool, zone: Zone) -> list[int]:
    """Each is measured from the start, so that a short month does not pull the later ones forward."""
    if not by_months and abs(step) < DAY:
        return _integers(start, stop, step)
    _reserve(start, stop, step * _SHORTEST_MONTH if by_months else step)
    if by_months:
        instants = (arithmetic.plus_months(start, index * step, zone) for index in count())
    else:
        days = quotient(step, DAY) * DAY
        instants = (
            arithmetic.plus_micros(start, index * days, zone) + index * (step - days) for index in count()
        )
    return (
        [*takewhile(lambda instant: instant <= stop if step > 0 else instant >= stop, instants)]
        if step
        else [start]
    )


def _reserve(start: int, stop: int, step: int) -> int:
    if start == stop:
        return 1
    if (stop - start) * step <= 0:
        raise _bad_step("the step does not lead from the start to the stop")
    length = (stop - start) // step + 1
    reserve_elements(length)
    return length


def _bad_step(problem: str) -> ExpressionError:
    return ExpressionError("INVALID_PARAMETER_VALUE", f"in sequence, {problem}")
