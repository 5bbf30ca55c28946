"""Takes mutated messages through a random pipeline twice: with its projection, and with whole records."""

from collections import Counter

from tests.engine.random_pipelines import PATHS, TABLES, Maker
from tests.fuzz.messages import NAMES, NEAR_NAMES, Messages
from tests.offline import SECRET, accepted, batch, load
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.formats.json.sparse import SparseReader
from worker.planning.services import Services
from worker.records.projection import ALL_PENDING, READ_WHOLE
from worker.tables.table import Tables

BATCH = 250
# What the messages of these kinds of miss say.
MISSES = ["only in separators", "inside a change event", "the rule takes just one", "a flattened name"]
# Only paths without positions or `*` get shortcuts.
PLAIN_PATHS = [
    "a",
    "b",
    "c",
    "id",
    "z",
    "new",
    "site",
    "site.a",
    "site.id",
    "site.b.c",
    "legs.a",
    "legs.b",
    "c.new",
    "b.id",
]
ODD_PATHS = ["A", "Site.ID", "payload", "payload.a", "schema", "`site.a`", "`site`.`a`", "legs.0"]
NEAR_PATHS = [
    *["user_id", "userId", "`user_id`", "id", "ID", "a", "new", "site", "site.id", "site.user_id"],
    *["Site.a", "after", "after.id", "legs.user_id", "site.*.id", "legs[0].user_id"],
]  # fmt: skip
VOCABULARIES = [
    (PATHS, NAMES),
    (PLAIN_PATHS, NAMES),
    (PLAIN_PATHS + ODD_PATHS, NAMES),
    (NEAR_PATHS, NEAR_NAMES),
]


def compare(seed, count, folder, reader=None):
    """Raises AssertionError at any difference, and counts what became of the messages.

    `reader` is a class that takes the place of the installed reader.
    """
    for name, text in TABLES.items():
        (folder / name).write_text(text)
    paths, names = VOCABULARIES[seed % len(VOCABULARIES)]
    maker = Maker(seed, folder, paths)
    spec = accepted(maker.pipeline)
    are_changes = "debezium" in str(spec) or (names is NEAR_NAMES and seed % 3 == 0)
    pipeline, messages, counts = load(spec), Messages(maker.chance, are_changes, names), Counter()
    quick, whole = (
        Engine(
            pipeline,
            Services(SECRET, tables=Tables(), keys=ThrowawayKeys(repeatable=True).source),
            projects=each,
        )
        for each in (True, False)
    )
    if reader:
        projection = quick.projection.with_shapes() if reader is SparseReader else quick.projection
        quick.codecs.projecting = reader(projection, pipeline.input.root)
    for _ in range(count // BATCH):
        given = batch(messages.batch(BATCH, originals=25), keys=[b"k"] * BATCH)
        expected, found = whole.process(given), quick.process(given)
        if found != expected:
            row = next(row for row in range(BATCH) if _result(found, row) != _result(expected, row))
            raise AssertionError(
                f"seed {seed}: {spec}\n{given.values[row]}\ngave {_result(found, row)}\nand not {_result(expected, row)}"
            )
        assert quick.rules() == whole.rules(), f"seed {seed}: {spec}\n{quick.rules()}\n{whole.rules()}"
        for each in found.failures:
            assert each.error != "INTERNAL_ERROR", f"seed {seed}: {spec}\n{given.values[each.row]}\n{each}"
        counts.update(kind for each in found.failures for kind in MISSES if kind in each.message)
        invalid = sum(each.step == "decode" for each in found.failures)
        counts.update(messages=BATCH, invalid=invalid, failed=len(found.failures) - invalid)
        counts.update(written=len({row for each in found.emitted for row in each.rows}))
        # By the last message of each batch. If few were, this would compare the whole decoder with itself.
        counts.update(projected=BATCH * (quick.codecs.projecting.pending not in (ALL_PENDING, READ_WHOLE)))
    return counts


def _result(outcome, row):
    sent = [
        (each.topic, *message)
        for each in outcome.emitted
        for at, *message in zip(each.rows, each.keys, each.values, each.headers, each.timestamps, strict=True)
        if at == row
    ]
    return sent, [each for each in outcome.failures if each.row == row], row in outcome.deleted_rows
