"""Debezium's events for a table of customers, about 590 bytes. Four in five are updates."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import NAMES, START

SUBJECTS = 1_000_000


def record(number, chance):
    operation = "r" if number % 20 == 7 else "c" if chance.random() < 0.2 else "u"
    millis, position = START * 1000 + number, number * 16
    customer = {
        "id": chance.randrange(100_000),
        "full_name": chance.choice(NAMES),
        "email": f"{SUBJECT}@example.org",
        "ssn": f"000-{chance.randrange(100):02}-{chance.randrange(10_000):04}",
    }
    return {
        "before": customer | _state(millis, chance) if operation == "u" else None,
        "after": customer | _state(millis, chance),
        "source": {
            "version": "3.2.0.Final",
            "connector": "postgresql",
            "name": "crm",
            "ts_ms": millis,
            "snapshot": "false",
            "db": "crm",
            "sequence": f'["{position}","{position + 16}"]',
            "schema": "public",
            "table": "customers",
            "txId": number // 4,
            "lsn": position,
            "xmin": None,
        },
        "op": operation,
        "ts_ms": millis + 80,
        "transaction": None,
    }


def _state(millis, chance):
    return {
        "balance": chance.randrange(1_000_000) / 100,
        "country": chance.choice(("es", "it", "nl")),
        "notes": chance.choice((None, "paid\nlate")),
        "updated_at": millis * 1000,
    }
