"""Lookups of 100,000 customers in PostgreSQL and Valkey. Targets: half a file's speed, five times a loop's.

The clock runs while the cache is still filling. `cache_seconds: 0` shows the speed with no cache at all.
"""

import json
import sys
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.contenders import PEERS, Contender, tailrace
from benchmarks.report import ratio, require_agreement
from benchmarks.workloads import WORKLOADS
from tests.servers.databases import postgres, valkey

CUSTOMERS = 100_000
CLICKS = WORKLOADS["clicks"]
POSTGRES = {"connection": "db", "table": "customers", "by": "id"}
VALKEY = {"connection": "db", "key": "customer:{key}"}


def enriching(folder, name, source, url=""):
    """The job on clicks, with a lookup after its filter."""
    pipeline = YAML(typ="safe").load(CLICKS.pipeline)
    lookup = {"match": "userId", "into": "customer", "fields": ["tier", "country"], **source}
    pipeline["steps"].insert(1, {"lookup": lookup})
    (file := Path(folder) / f"{name}.yaml").write_text(json.dumps(pipeline))
    return tailrace(file, name, TAILRACE_CONNECTIONS__DB=url)


def clicks(count):
    """With the first two of each id's seven digits made zeros."""
    for value in CLICKS.values(count):
        before, mark, after = value.partition(b'"userId":"u-')
        yield before + mark + b"00" + after[2:] if mark else value


def run(bench):
    rows = {f"u-{n:07}": {"tier": f"tier {n % 4}", "country": f"C{n % 200}"} for n in range(CUSTOMERS)}
    source = bench.filled(clicks(bench.scaled(1_000_000)))
    with tempfile.TemporaryDirectory() as folder, postgres() as database, valkey() as cache:
        lines = "".join(f"{key},{row['tier']},{row['country']}\n" for key, row in rows.items())
        (Path(folder) / "customers.csv").write_text("id,tier,country\n" + lines)
        database.client.execute("CREATE TABLE customers (id text PRIMARY KEY, tier text, country text)")
        with database.client.cursor().copy("COPY customers FROM STDIN (FORMAT csv)") as copy:
            copy.write(lines)
        database.client.execute("VACUUM ANALYZE customers")
        cache.client.mset({f"customer:{key}": json.dumps(row) for key, row in rows.items()})

        servers = {"PostgreSQL": (POSTGRES, database.url), "Valkey": (VALKEY, cache.url)}
        contenders = [enriching(folder, "File", {"file": "customers.csv", "by": "id"})]
        for name, (options, url) in servers.items():
            contenders += [
                enriching(folder, name, options, url),
                enriching(folder, f"{name}, no cache", options | {"cache_seconds": 0}, url),
                Contender(
                    f"{name}, loop",
                    [sys.executable, PEERS / "lookup_loop.py"],
                    {"TAILRACE_CONNECTIONS__DB": url},
                ),
            ]
        file, *others = bench.in_turn(*((each, source) for each in contenders), seconds=2)
    require_agreement(file, *others)
    for name, (cached, uncached, loop) in zip(servers, (others[:3], others[3:]), strict=True):
        print(f"  {name} against the file: {ratio(cached, file)}; with no cache: {ratio(uncached, file)}")
        print(f"  {name} against the loop: {ratio(cached, loop)}")
