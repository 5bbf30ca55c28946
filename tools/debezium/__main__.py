"""`python -m tools.debezium [NAME...]` runs Debezium on real databases, and records what it writes.

It needs Java, Maven, PostgreSQL's programs and `mongod`, and rewrites tests/processors/debezium/NAME/*.jsonl.
Each line is a message: its topic, key, value and headers.
"""

import sys
from functools import partial
from pathlib import Path

from tools.debezium import mongodb, postgresql

FIXTURES = Path(__file__).parents[2] / "tests" / "processors" / "debezium"
RECORDINGS = {
    **{name: partial(postgresql.messages, script) for name, script in postgresql.SCRIPTS.items()},
    "mongodb": mongodb.messages,
}

for name in sys.argv[1:] or RECORDINGS:
    (FIXTURES / name).mkdir(exist_ok=True)
    for format, schemas in ("json", False), ("connect-json", True):
        recorded = list(RECORDINGS[name](schemas))
        (FIXTURES / name / f"{format}.jsonl").write_bytes(b"".join(recorded))
        print(f"{name}, {format}: {len(recorded)} messages")
