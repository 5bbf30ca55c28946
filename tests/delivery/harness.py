"""Runs the loop in this process, over lists or over the real broker, with faults at chosen moments."""

import json
from contextlib import ExitStack, closing
from functools import partial

from tests import offline
from tests.delivery.memory import MemoryClock, MemoryCluster, MemoryReader, MemorySink, MemorySource
from tests.servers.client import unique
from worker.config.settings import Settings
from worker.delivery.checkpoint import Checkpoint
from worker.delivery.limits import Limits
from worker.delivery.loop import Loop
from worker.delivery.output_message_keys import OutputKeys
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.delivery.source import GroupSource
from worker.engine.batch import NOW, Emitted
from worker.jobs.loop_setup import transformer_for
from worker.kafka.reader import PartitionReader


def before(target, method, *faults):
    """Has each of the next calls of a method run one of `faults` first. A fault gets the call itself."""
    original, waiting = getattr(target, method), list(faults)

    def patched(*arguments):
        if waiting and (fault := waiting.pop(0)):
            fault(partial(original, *arguments))
        return original(*arguments)

    setattr(target, method, patched)


class Patchable:
    """Stands for an object whose methods cannot be replaced, since it may be compiled."""

    def __init__(self, real):
        self._real = real

    def __getattr__(self, name):
        return getattr(self._real, name)


class LoopUnderTest:
    """`compacted` names the topics that the worker believes to be so."""

    def __init__(self, backend, pipeline, compacted=(), max_keys=1_000_000, **services):
        self._backend, self.runtime = backend, backend.runtime()
        self.engine = Patchable(
            offline.engine({"name": backend.group, **pipeline}, compacted=frozenset(compacted), **services)
        )
        plan = self.engine.plan
        written = [each.topic for each in (*plan.pipeline.outputs, plan.pipeline.dead_letter) if each]
        self.limits = {topic: Limits(topic, topic in compacted) for topic in written}
        self.source, self.sink = backend.source(self.runtime, plan.pipeline), backend.sink(self.limits)
        backend.closers.callback(self.source.close)
        self.keys = OutputKeys(backend.cluster, self.runtime.retrier, backend.reader, max_keys)
        backend.closers.callback(self.keys.close)
        self.keys.load(plan.selective_topics)
        transformer = transformer_for(self.runtime, self.engine, self.limits)
        self.participants = [self.keys]
        checkpoint = Checkpoint(self.source, self.sink, self.participants)
        self._loop = Loop(self.runtime, self.source, transformer, checkpoint, plan.pipeline.batch)

    def catch_up(self):
        ends = self._backend.cluster.ends([(self.source.topics[0], 0)])
        self._loop.run(finished=lambda: self.source.has_passed(ends))
        return self


class Backend:
    def __init__(self):
        self.group = unique("group")
        self.closers = ExitStack()

    def loop(self, source, *outputs, compacted=(), max_keys=1_000_000, **keys):
        outputs = [each if isinstance(each, dict) else {"topic": each} for each in outputs]
        return LoopUnderTest(
            self, {"input": {"topic": source}, "outputs": outputs, **keys}, compacted, max_keys
        )

    def write(self, topic, messages, end="commit", headers=None):
        """Keys and values, in a transaction. With `end=None` it stays open, and its sink is returned."""
        keys, values = ([*map(offline.as_bytes, column)] for column in zip(*messages, strict=True))
        sink, rows = self.sink({topic: Limits(topic)}), range(len(keys))
        sink.send(Emitted(topic, rows, keys, values, [headers] * len(rows), [NOW] * len(rows)))
        self.flush(sink)
        if end:
            getattr(sink, end)()
            self.settle(topic)
        return sink

    def read(self, topic):
        """The committed keys and values."""
        return [
            (each.key() and each.key().decode(), each.value() and json.loads(each.value()))
            for each in self.messages(topic)
        ]


class InMemory(Backend):
    def __init__(self):
        super().__init__()
        self.cluster, self.clock = MemoryCluster(), MemoryClock()
        self.topic = self.cluster.create

    def runtime(self):
        return Runtime(Settings.model_construct(), self.clock)

    def source(self, runtime, pipeline):
        return MemorySource(self.cluster, self.group, pipeline.input.topics)

    def sink(self, limits):
        return MemorySink(self.cluster)

    def reader(self, topics, committed_only):
        return MemoryReader(self.cluster, committed_only)

    def messages(self, topic):
        return self.cluster.read(topic)[0]

    def committed(self, topic):
        return self.cluster.offsets[self.group].get((topic, 0))

    def flush(self, sink):
        pass

    def settle(self, topic):
        pass


class OnKafka(Backend):
    def __init__(self, kafka):
        super().__init__()
        self._kafka = kafka
        self._runtime = self.runtime()
        self.cluster, self.messages, self.settle = self._runtime.input_cluster, kafka.read, kafka.settle

    def topic(self, compacted=False):
        return self._kafka.topic(cleanup_policy="compact" if compacted else "delete")

    def runtime(self):
        return Runtime(Settings.model_construct(bootstrap_servers=self._kafka.address))

    def source(self, runtime, pipeline):
        return GroupSource(runtime, self.cluster, self.group, pipeline.input.topics, pipeline.batch)

    def sink(self, limits):
        sink = TransactionalSink(self._runtime, self.cluster, limits, unique(self.group))
        sink.open()
        return self.closers.enter_context(closing(sink))

    def reader(self, topics, committed_only):
        return PartitionReader(self.cluster, self.group, topics, committed_only=committed_only)

    def committed(self, topic):
        return self._kafka.committed(self.group, topic).get(0)

    def flush(self, sink):
        sink.flush()
