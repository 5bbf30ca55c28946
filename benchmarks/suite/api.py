"""Lookups in an HTTP API that takes 20 ms. Target: 1,000 distinct keys a second."""

import asyncio
import tempfile

from benchmarks.report import spread
from benchmarks.suite.servers import enriching
from tests.servers.api import api


async def answer(request):
    await asyncio.sleep(0.02)
    return {"tier": "gold", "country": "FR"}


def run(bench):
    source = bench.filled(b'{"channel":"web","userId":"u-%d"}' % n for n in range(bench.scaled(200_000)))
    with tempfile.TemporaryDirectory() as folder, api(answer) as server:
        contender = enriching(folder, "HTTP", {"connection": "db", "path": "/customers/{key}"}, server.url)
        [taken] = bench.in_turn((contender, source), seconds=5)
    assert all(b'"tier":"gold"' in value for each in taken for _, value in each.results)
    print(f"  Distinct keys a second: {spread([each.records_a_second for each in taken], '.0f')}")
