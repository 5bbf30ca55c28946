"""Exports one subject from an encrypted output. Target: no longer than a purge's scan."""

import json
import tempfile
from pathlib import Path

from benchmarks.report import spread
from benchmarks.running import output_topics

PIPELINE = {
    "name": "${GROUP}",
    "input": {"topic": "${SOURCE}"},
    "steps": [
        {"delete_record": {"field": "id", "values_from": {"file": "ids.txt"}}},
        {"field_encryptor": {"fields": ["name"], "subject": "id", "keys": "${KEYS}"}},
    ],
    "key": "keep",
    "headers": "drop",
    "outputs": [{"topic": "${TARGET}"}],
}


def run(bench):
    records, rounds = bench.scaled(500_000), []
    source = bench.filled(b'{"id":"c-%d","name":"Ada","city":"Lyon"}' % (n // 10) for n in range(records))
    with (
        tempfile.TemporaryDirectory() as folder,
        output_topics(bench.kafka, cleanup_policy="compact", min_compaction_lag_ms=10**8) as target,
    ):
        pipeline, ids = Path(folder, "export.yaml"), Path(folder, "ids.txt")
        pipeline.write_text(json.dumps(PIPELINE))
        given = {"source": source, "target": target, "KEYS": bench.filled(cleanup_policy="compact")}
        given["TAILRACE_WRAPPING_SECRET"] = "a-wrapping-secret-for-benchmarks"
        ids.write_text("\n")
        bench.timed("run", pipeline, "--until-caught-up", **given)
        ids.write_text("c-7\n")
        for _ in range(bench.rounds):
            rounds.append(
                [bench.timed(name, pipeline, "--subject", "c-7", **given) for name in ("export", "purge")]
            )
    print(f"  Seconds for {records:,} records: {spread([export for export, _ in rounds], '.1f')}")
    print(f"  Time, export to purge: {spread([export / purge for export, purge in rounds])}")
