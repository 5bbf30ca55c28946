"""Random pipelines on random streams give what the plain model gives."""

import json
import os
import random
from itertools import count

import pytest

from tests.state.model import CONDITIONS, FAILS_ON_ZERO, FUNCTIONS, Model
from tests.state.support import NOON, LoggedStream, Sent, Stream

SEEDS = int(os.environ.get("STATE_MODEL_SEEDS", "60"))


class RandomPipeline:
    def __init__(self, chance):
        self._chance, self._names = chance, count()
        self._is_keyed, self.explodes = chance.random() < 0.4, chance.random() < 0.2
        self.has_steps_on_results = False
        first = [{"delete_record": {"condition": "gone"}}] + [{"explode": {"field": "id"}}] * self.explodes
        shared = first + self._steps([])
        outputs = [self._output(f"out{number}", shared) for number in range(chance.randint(1, 3))]
        self.spec = {"steps": shared, "outputs": outputs, "dead_letter": {"topic": "letters"}}
        self.has_state = "grace" in json.dumps(self.spec)

    def _output(self, topic, shared):
        when = {"when": self._chance.choice([*CONDITIONS])} if self._chance.random() < 0.3 else {}
        return {"topic": topic, "steps": self._steps(shared), **when}

    def _steps(self, above):
        steps = []
        for _ in range(self._chance.randint(0, 3)):
            on_results = any("aggregate" in step for step in above + steps)
            makers = [self._filter, self._failing, self._adder]
            if not (on_results and self._is_keyed):
                makers += [self._dedupe, self._previous, self._aggregate]
            steps.append(self._chance.choice(makers)(on_results))
        return steps

    def _filter(self, on_results):
        return {"filter": self._chance.choice([*CONDITIONS])}

    def _failing(self, on_results):
        return {"filter": FAILS_ON_ZERO}

    def _adder(self, on_results):
        return {"field_adder": {"field": f"next{next(self._names)}", "expression": "x + 1"}}

    def _timing(self, on_results):
        self.has_steps_on_results |= on_results
        time = {"time": "at"} if not on_results and self._chance.random() < 0.4 else {}
        return {"grace": self._chance.choice(["0s", "3s", "10s"]), **time}

    def _remembering(self, on_results):
        # The order of one window's results is free, so a step on results keeps their groups apart.
        by = ["g"] if on_results else self._chance.sample(["g", "id"], self._chance.randint(0, 2))
        by = ["_kafka.key"] * (not by or self._is_keyed) + by
        return {"by": by, "within": self._chance.choice(["2s", "7s", "30s"]), **self._timing(on_results)}

    def _dedupe(self, on_results):
        return {"dedupe": self._remembering(on_results)}

    def _previous(self, on_results):
        into = f"before{next(self._names)}"
        options = {"fields": ["x"], "into": into, **self._remembering(on_results)}
        if remember := self._chance.choice([None, "passed", "every"]):
            options |= {"only_if": f"abs(x - {into}.x) > 1", "remember": remember}
        return {"previous": options}

    def _aggregate(self, on_results):
        pick, every = self._chance.choice, self._chance.choice([5, 10, 20])
        options = {
            "by": {"g": "_kafka.key" if self._is_keyed else "g"},
            "every": f"{every}s",
            "length": f"{every + pick([0, 0, 3, every])}s",
            "late": pick(["drop", "fail"]),
            "fields": {"x": pick([*FUNCTIONS]), "n": "count(*)"},
        }
        at_least = {} if on_results else {"at_least": {"count": 2, "distinct": "id"}}
        return {
            "aggregate": options | pick([{}, {}, {"emit": "updates"}, at_least]) | self._timing(on_results)
        }


def random_stream(chance, partitions, explodes):
    """Partitions at different paces, with disorder, gaps, deletes, null keys and bad times."""
    clocks, pick = [0] * partitions, chance.choice
    for _ in range(chance.randint(20, 90)):
        partition = min(chance.randrange(partitions + 1), partitions - 1)
        clocks[partition] += pick([0, 0, 1, 1, 2, 3, 12])
        seconds = clocks[partition] - pick([0] * 6 + [2, 5, 14, 40])
        offset = pick([0] * 12 + [-1, -4, -25, 6, 3_601, None])
        ids = [pick([1, 2, 3, None]) for _ in range(chance.randint(0, 3))]
        record = {
            "g": pick(["a", "b", "b", "c", None]),
            "id": [value or 4 for value in ids] if explodes else pick([1, 2, 3, None]),
            "x": chance.randint(-2, 5),
            "at": None if offset is None else NOON + (seconds + offset) * 1000,
            "gone": chance.random() < 0.03,
        }
        key = f"{pick('jk')}{partition}"
        if chance.random() < 0.03:
            record = None
        elif not record["gone"] and chance.random() < 0.04:
            key = None
        yield Sent(seconds, record, key, partition)


def seen(written, counts, failures, is_ordered):
    records = {
        topic: [json.dumps(record) for record in records if record] for topic, records in written.items()
    }
    records = {topic: texts if is_ordered else sorted(texts) for topic, texts in records.items() if texts}
    return records, dict(+counts), failures


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_pipeline_gives_what_the_model_gives(seed):
    chance = random.Random(seed)
    while not (pipeline := RandomPipeline(chance)).has_state:
        pass
    partitions = chance.randint(1, 3)
    messages = list(random_stream(chance, partitions, pipeline.explodes))
    is_ordered = "aggregate" not in json.dumps(pipeline.spec)

    model = Model(pipeline.spec, partitions)
    for seconds, *rest in messages:
        model.send(NOON + seconds * 1000, *rest)
    while_open = seen(model.written, model.counts, model.failures, is_ordered)
    model.end()
    at_the_end = seen(model.written, model.counts, model.failures, is_ordered)

    def outcome(stream):
        written = {topic: stream.values(topic) for topic in stream.messages}
        return seen(written, stream.counts, len(stream.errors), is_ordered)

    for batch_size in (1, chance.randint(2, 12), 1_000):
        spec = pipeline.spec | {"cache": chance.random() < 0.5, "pushdown": chance.random() < 0.5}
        stream = LoggedStream(spec) if partitions == 1 else Stream(spec, partitions)
        cut = chance.randrange(len(messages))
        stream.send(*messages[:cut], batch_size=batch_size)
        if partitions == 1 and cut:
            stream.restart()
        stream.send(*messages[cut:], batch_size=batch_size)
        # The model closes the windows over results only at the end.
        assert pipeline.has_steps_on_results or outcome(stream) == while_open, (spec, batch_size)
        assert outcome(stream.end()) == at_the_end, (spec, batch_size)
