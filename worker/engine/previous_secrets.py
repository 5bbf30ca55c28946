"""Adds a tombstone for each key that a deleted record had under a previous hash secret."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from worker.engine.batch import Batch, Emitted, Outcome


def add_tombstones(outcome: Outcome, batch: Batch, engines: Sequence[Callable[[Batch], Outcome]]) -> None:
    """Takes the rows that erase anything through the pipeline again, under each previous secret."""
    erasing = [output for output in outcome.emitted if None in output.values]
    rows = sorted({row for output in erasing for row, _, value, *_ in _messages(output) if value is None})
    if not rows:
        return
    by_topic = {output.topic: list(_messages(output)) for output in outcome.emitted}
    written = {(topic, *message[:2]) for topic, messages in by_topic.items() for message in messages}
    for process in engines:
        left = rows
        while left:
            # A record that fails under a secret was never published under it.
            earlier = process(_only(batch, left))
            for emitted in earlier.emitted:
                for row, key, value, *others in _messages(emitted):
                    if value is None and (place := (emitted.topic, left[row], key)) not in written:
                        written.add(place)
                        by_topic.setdefault(emitted.topic, []).append((left[row], key, None, *others))
            left = left[earlier.done :]
    results = {emitted.topic: emitted for emitted in outcome.emitted}
    for topic, messages in by_topic.items():
        if topic not in results or len(messages) > len(results[topic].rows):
            columns = zip(*sorted(messages, key=itemgetter(0)), strict=True)
            results[topic] = Emitted(topic, *map(list, columns))
    outcome.emitted = list(results.values())


def _messages(emitted: Emitted) -> Iterator[tuple[Any, ...]]:
    columns = emitted.rows, emitted.keys, emitted.values, emitted.headers, emitted.timestamps
    return zip(*columns, emitted.all_partitions, strict=True)


def _only(batch: Batch, rows: list[int]) -> Batch:
    columns: list[Sequence[Any]] = [batch.origins, batch.keys, batch.values, batch.headers, batch.timestamps]
    origins, keys, values, headers, timestamps = ([column[row] for row in rows] for column in columns)
    return Batch(origins, keys, values, headers, timestamps)
