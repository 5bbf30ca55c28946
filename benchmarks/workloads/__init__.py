"""The streams that the benchmarks run on.

A workload is three files in this folder, and is found by itself:

- `NAME.py` has `record(number, chance)`, which makes one record, and `SUBJECTS`, the number of distinct ids;
- `NAME.yaml` is the pipeline;
- `Name.java` is the same job for Kafka Streams.

`NAME-KIND.yaml` is another pipeline for the records of `NAME.py`. Its job is `NameKind.java`, except that
`Drafted.java` runs every `NAME-drafted.yaml`.

`python -m benchmarks.workloads NAME COUNT [--untidy]` prints records, one a line.
"""

import importlib
import io
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import fastavro
import msgspec

FOLDER = Path(__file__).parent
# Making a record takes longer than processing one, so a long stream goes round a pool of records.
POOL_RECORDS, POOL_BYTES = 10_000, 30_000_000
# Where a record holds this text, each use of it gets another id. So ids repeat no sooner than real ones do.
SUBJECT = "~id~id~"

Writer = Callable[[dict, random.Random], bytes]


def tidy(record: dict, chance: random.Random) -> bytes:
    """Compact UTF-8, with the keys in the generator's order."""
    return msgspec.json.encode(record)


def untidy(record: dict, chance: random.Random) -> bytes:
    """Keys shuffled at every depth, spaces after separators, and \\u escapes for all but ASCII."""
    return json.dumps(_shuffled(record, chance)).encode()


def _shuffled(value, chance):
    if isinstance(value, dict):
        return {name: _shuffled(value[name], chance) for name in chance.sample(list(value), len(value))}
    return [_shuffled(each, chance) for each in value] if isinstance(value, list) else value


def avro(schema: dict, schema_id: int = 1) -> Writer:
    """Avro in the registry's framing."""
    parsed = fastavro.parse_schema(schema)

    def write(record, chance):
        fastavro.schemaless_writer(data := io.BytesIO(), parsed, record)
        return b"\0" + schema_id.to_bytes(4) + data.getvalue()

    return write


@dataclass(frozen=True)
class Workload:
    name: str

    @property
    def pipeline(self) -> Path:
        """It reads GROUP, SOURCE, TARGET and FORMAT from the environment, and has a default for each."""
        return FOLDER / f"{self.name}.yaml"

    @property
    def stream(self) -> str:
        """The name of the module that makes its records."""
        return self.name.partition("-")[0]

    @property
    def is_suggested(self) -> bool:
        """Whether its pipeline is one that a new user gets, as a draft or an example."""
        return self.name != self.stream

    @property
    def java_class(self) -> str:
        return "Drafted" if self.name.endswith("-drafted") else self.name.title().replace("-", "")

    @property
    def outputs(self) -> int:
        return self.pipeline.read_text().count("${TARGET")

    @property
    def hashes_keys(self) -> bool:
        return "pseudonym(_kafka.key)" in self.pipeline.read_text()

    @property
    def schema_file(self) -> Path:
        """The records' Avro schema, which not every workload has."""
        return FOLDER / f"{self.name}.avsc"

    @property
    def schema(self) -> dict:
        return json.loads(self.schema_file.read_text())

    def mean_bytes(self, write: Writer = tidy) -> float:
        return sum(map(len, self.values(500, write))) / 500

    def values(self, count: int, write: Writer = tidy) -> Iterator[bytes]:
        """The same `count` messages at every call."""
        generator = importlib.import_module(f"{__name__}.{self.stream}")
        # Two seeds, so that every writer is given the same records.
        contents, form = random.Random(1), random.Random(2)
        pool, size = [], 0
        while len(pool) < min(count, POOL_RECORDS) and size < POOL_BYTES:
            record = generator.record(len(pool), contents)
            pool.append(write(record, form).split(SUBJECT.encode()))
            size += len(tidy(record, form))  # So that every writer's pool holds as many.
        luck, subjects = random.Random(3).random, generator.SUBJECTS
        return ((b"%07d" % (luck() * subjects)).join(parts) for parts in islice(cycle(pool), count))


WORKLOADS = {name: Workload(name) for name in sorted(file.stem for file in FOLDER.glob("*.yaml"))}
