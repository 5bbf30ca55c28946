import json
import ssl
from contextlib import ExitStack, closing

import pytest

from tests.offline import batch, engine
from worker.tables.table import Connection, Tables


@pytest.fixture
def connect():
    """Gives the tables of a pipeline whose connection `db` has this URL."""
    with ExitStack() as opened:
        yield lambda url, headers="": opened.enter_context(closing(Tables({"db": Connection(url, headers)})))


@pytest.fixture
def strict_tls(monkeypatch):
    """Gives every version of Python the default that 3.13 has."""

    def strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    create = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict)


@pytest.fixture
def asker(connect):
    """Makes a function that looks up keys in one batch. For each it gives the row, None or the error class."""

    def make(url, headers="", **options):
        lookup = {"connection": "db", "match": "k", "into": "row", **options}
        pipeline = engine({"steps": [{"lookup": lookup}]}, tables=connect(url, headers))

        def ask(*keys):
            outcome = pipeline.process(batch([key if isinstance(key, dict) else {"k": key} for key in keys]))
            assert "CANARY" not in repr(outcome.failures)
            rows = {each.row: each.error for each in outcome.failures}
            for emitted in outcome.emitted:
                rows |= {
                    row: json.loads(value).get("row")
                    for row, value in zip(emitted.rows, emitted.values, strict=True)
                }
            return [rows[row] for row in range(len(keys))]

        return ask

    return make
