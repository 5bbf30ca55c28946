"""What a pipeline with state must give, worked out one record at a time and without Tailrace.

A message changes a copy of the state, which is kept only if the message fails nowhere. Times are milliseconds.
"""

import pickle
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

HOUR = 3_600_000
# A filter, because `pushdown` may skip a value, and skipped work fails no record.
FAILS_ON_ZERO = "1 / x <> 0"
CONDITIONS = {
    "x > 0": lambda record: record["x"] > 0,
    "x % 2 = 0": lambda record: record["x"] % 2 == 0,
    "g <> 'a'": lambda record: record["g"] not in ("a", None),
}
FUNCTIONS = {
    "count(*)": len,
    "sum(x)": lambda members: sum(member["x"] for member in members),
    "last(x)": lambda members: members[-1]["x"],
    "max(x)": lambda members: max(member["x"] for member in members),
    "count(distinct x)": lambda members: len({member["x"] for member in members}),
}


class Failure(Exception):
    pass


class Row(NamedTuple):
    record: dict
    key: str | None
    timestamp: int
    partition: int | None  # A result has none. It is never late, and no entry expires before it comes.


class Step(NamedTuple):
    name: str
    kind: str
    options: dict


def milliseconds(duration):
    return int(duration.removesuffix("s")) * 1000


def as_text(time):
    return datetime.fromtimestamp(time / 1000, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def _steps(owner, name):
    return [Step(f"{name} {n}", *next(iter(step.items()))) for n, step in enumerate(owner["steps"])]


def _by(step):
    by = step.options["by"]
    return list(by.values()) if isinstance(by, dict) else by


class Model:
    def __init__(self, pipeline, partitions):
        self._shared = _steps(pipeline, "shared")
        self._branches = {output["topic"]: _steps(output, output["topic"]) for output in pipeline["outputs"]}
        self._conditions = {output["topic"]: output.get("when") for output in pipeline["outputs"]}
        steps = [step for steps in (self._shared, *self._branches.values()) for step in steps]
        self._stateful = [step for step in steps if step.kind in ("dedupe", "previous", "aggregate")]
        self._is_partitioned = all("_kafka.key" in _by(step) for step in self._stateful)
        self._partitions = range(partitions)
        # By a step's name: each partition's time, and the entries or the open groups.
        self._state = {step.name: (defaultdict(int), {}) for step in self._stateful}
        self.written, self.counts, self.failures = defaultdict(list), Counter(), 0

    def send(self, timestamp, record, key, partition):
        self._all_or_nothing(self._handle, Row(record, key, timestamp, partition))
        self._close(everything=False)

    def end(self):
        self._close(everything=True)

    def _all_or_nothing(self, act, *arguments):
        before, self._results = pickle.dumps((self._state, self.counts)), []
        try:
            act(*arguments)
        except Failure:
            self._state, self.counts = pickle.loads(before)
            self.failures += 1
        else:
            for topic, record in self._results:
                self.written[topic].append(record)

    def _handle(self, row):
        if row.record is None or row.record["gone"]:
            self._forget(row.key)
        else:
            self._run(self._shared, None, row)
        for step in self._stateful:
            if "time" not in step.options:
                self._advance(step, row, row.timestamp)

    def _forget(self, key):
        for step in self._stateful:
            if step.kind != "aggregate":
                for entries in self._state[step.name][1].values():
                    entries[:] = [entry for entry in entries if entry["key"] != key]

    def _run(self, steps, topic, row):
        """Takes a row through the rest of a topic's steps, or of the shared ones and then of every output."""
        if steps:
            for result in getattr(self, f"_{steps[0].kind}")(steps[0], row):
                self._run(steps[1:], topic, result)
        elif topic:
            self._results.append((topic, row.record))
        else:
            for name, branch in self._branches.items():
                if not self._conditions[name] or CONDITIONS[self._conditions[name]](row.record):
                    self._run(branch, name, row)

    def _delete_record(self, step, row):
        return [row]

    def _filter(self, step, row):
        if step.options == FAILS_ON_ZERO:
            if row.record["x"] == 0:
                raise Failure
            return [row]
        return [row] if CONDITIONS[step.options](row.record) else []

    def _explode(self, step, row):
        return [row._replace(record=row.record | {"id": part}) for part in row.record["id"]]

    def _field_adder(self, step, row):
        """Its expression is `x + 1`."""
        return [row._replace(record=row.record | {step.options["field"]: row.record["x"] + 1})]

    def _dedupe(self, step, row):
        time, by, entries = self._entries(step, row)
        if None in by:
            return [row]
        if any(abs(time - entry["time"]) < milliseconds(step.options["within"]) for entry in entries):
            self.counts["dropped"] += 1
            return []
        entries.append({"time": time, "key": row.key})
        return [row]

    def _previous(self, step, row):
        time, by, entries = self._entries(step, row)
        is_recent = entries and time - entries[0]["time"] < milliseconds(step.options["within"])
        before = entries[0]["fields"] if is_recent else None
        # The condition is `abs(x - INTO.x) > 1`.
        passes = "only_if" not in step.options or not before or abs(row.record["x"] - before["x"]) > 1
        if None not in by and (passes or step.options["remember"] == "every"):
            entries[:] = [{"time": time, "key": row.key, "fields": {"x": row.record["x"]}}]
        self.counts["dropped"] += not passes
        return [row._replace(record=row.record | {step.options["into"]: before})] if passes else []

    def _aggregate(self, step, row):
        time, shard, by = self._arrive(step, row)
        times, groups = self._state[step.name]
        every, length, grace = (milliseconds(step.options[name]) for name in ("every", "length", "grace"))
        starts = range(time // every * every, time - length, -every)[::-1]
        if row.partition is not None:
            starts = [start for start in starts if start + length + grace > times[row.partition]]
        if not starts and step.options["late"] == "fail":
            raise Failure
        self.counts["late"] += not starts
        for start in starts:
            members = groups.setdefault((start, shard, by), [])
            members.append(row.record)
            if step.options.get("emit") == "updates":
                yield self._result(step, start, by, members)

    def _arrive(self, step, row):
        """Moves the step's time, and gives the row's time, its shard and its values of `by`."""
        time = row.record["at"] if "time" in step.options else row.timestamp
        if time is None or time > row.timestamp + HOUR or (self._is_partitioned and row.key is None):
            raise Failure
        self._advance(step, row, min(time, row.timestamp))
        by = tuple(row.key if name == "_kafka.key" else row.record[name] for name in _by(step))
        return time, row.partition if self._is_partitioned else None, by

    def _advance(self, step, row, time):
        times = self._state[step.name][0]
        if row.partition is not None and not self._is_below_aggregate(step):
            times[row.partition] = max(times[row.partition], time)

    def _time_of(self, step, shard):
        times = self._state[step.name][0]
        return min(times[partition] for partition in (self._partitions if shard is None else [shard]))

    def _entries(self, step, row):
        time, shard, by = self._arrive(step, row)
        lifetime = milliseconds(step.options["within"]) + milliseconds(step.options["grace"])
        entries = self._state[step.name][1].setdefault((shard, by), [])
        entries[:] = [entry for entry in entries if entry["time"] + lifetime > self._time_of(step, shard)]
        return time, by, entries

    def _is_below_aggregate(self, step):
        topic, steps = self._place(step)
        above = (self._shared if topic else []) + steps[: steps.index(step)]
        return any(other.kind == "aggregate" for other in above)

    def _place(self, step):
        return next(place for place in [(None, self._shared), *self._branches.items()] if step in place[1])

    def _close(self, everything):
        for step in self._stateful:
            if step.kind == "aggregate" and step.options.get("emit") != "updates":
                lifetime = milliseconds(step.options["length"]) + milliseconds(step.options["grace"])
                for start, shard, by in sorted(self._state[step.name][1], key=lambda group: group[0]):
                    if everything or start + lifetime <= self._time_of(step, shard):
                        self._publish(step, start, by, self._state[step.name][1].pop((start, shard, by)))

    def _publish(self, step, start, by, members):
        subjects = {member.get("id") for member in members} - {None}
        if "at_least" in step.options and len(subjects) < step.options["at_least"]["count"]:
            self.counts["withheld"] += 1
            return
        topic, steps = self._place(step)
        result = self._result(step, start, by, members)
        self._all_or_nothing(self._run, steps[steps.index(step) + 1 :], topic, result)

    def _result(self, step, start, by, members):
        record = dict(zip(step.options["by"], by, strict=True))
        end = start + milliseconds(step.options["length"])
        record |= {"window_start": as_text(start), "window_end": as_text(end)}
        record |= {name: FUNCTIONS[call](members) for name, call in step.options["fields"].items()}
        return Row(record, None, start, None)
