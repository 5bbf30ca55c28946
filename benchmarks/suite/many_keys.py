"""Ten million distinct keys, each with a row in PostgreSQL. Target: within 512 MiB."""

import tempfile

from benchmarks.running import running
from benchmarks.suite.servers import POSTGRES, enriching
from tests.servers.databases import postgres


def run(bench):
    keys, peaks = bench.scaled(10_000_000), [0] * 10
    source = bench.filled(b'{"channel":"web","userId":%d}' % n for n in range(keys))
    with tempfile.TemporaryDirectory() as folder, postgres() as database:
        rows = f"SELECT id, 'tier ' || id % 4 AS tier, 'FR' AS country FROM generate_series(0, {keys}) id"
        database.client.execute(f"CREATE UNLOGGED TABLE customers AS {rows}")
        database.client.execute("ALTER TABLE customers ADD PRIMARY KEY (id); ANALYZE customers")
        # A miss would stop the worker. With no expiry, only the cache's size bounds it.
        options = POSTGRES | {"missing": "fail", "cache_seconds": 86_400}
        with running(bench.kafka, enriching(folder, "PostgreSQL", options, database.url), source) as run:
            for done in run.commits():
                if done >= keys:
                    break
                tenth = done * 10 // keys
                peaks[tenth] = max(peaks[tenth], round(run.memory_mib()))
    print(f"  Peak MiB in each tenth: {peaks}")
