"""A purge by digest for 10,000 subjects. Target: at most 1.5 times as long as for one."""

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
        {"field_mapper": {"fields": ["id"], "into": "customer", "hash": "keyed"}},
    ],
    "key": "keep",
    "headers": "drop",
    "outputs": [{"topic": "${TARGET}"}],
}


def run(bench):
    records, many, ratios = bench.scaled(200_000), bench.scaled(10_000), []
    source = bench.filled(b'{"id":"c-%d","tier":"gold","city":"Lyon"}' % n for n in range(records))
    with tempfile.TemporaryDirectory() as folder:
        pipeline, ids = Path(folder, "subjects.yaml"), Path(folder, "ids.txt")
        pipeline.write_text(json.dumps(PIPELINE))
        for _ in range(bench.rounds):
            with output_topics(bench.kafka, cleanup_policy="compact", min_compaction_lag_ms=10**8) as target:
                topics, seconds = {"source": source, "target": target}, []
                ids.write_text("")
                bench.timed("run", pipeline, "--until-caught-up", **topics)
                for count in (1, many):
                    ids.write_text("".join(f"c-{n * 19}\n" for n in range(count)))
                    seconds.append(bench.timed("purge", pipeline, "--yes", "--json", **topics))
                ratios.append(seconds[1] / seconds[0])
    print(f"  Time, {many:,} subjects to one: {spread(ratios)}")
