"""Rewraps a million keys from a secret to Vault. Target: two minutes, and a handful of calls to Vault."""

import json
import os
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.contenders import PIPELINES
from benchmarks.report import spread
from tests.servers.key_services import vault
from worker.encryption.key_messages import Wrapping

SECRET = "a-wrapping-secret-for-benchmarks"


def run(bench):
    count, wrapping, seconds, calls = bench.scaled(1_000_000), Wrapping(SECRET.encode()), [], []
    with vault() as server, tempfile.TemporaryDirectory() as folder:
        audit = Path(folder, "audit.log")
        server.client.sys.enable_audit_device("file", options={"file_path": str(audit)})
        for _ in range(bench.rounds):
            keys = bench.kafka.topic("keys", cleanup_policy="compact", min_compaction_lag_ms=10**8)
            stored = (wrapping.wrap(os.urandom(16), os.urandom(12), os.urandom(32)) for _ in range(count))
            bench.kafka.write(keys, ({"key": name, "value": value} for name, value in stored))
            variables = server.variables | {
                "KEYS": keys,
                "TAILRACE_WRAPPING_KEY": server.new_key(),
                "TAILRACE_PREVIOUS_WRAPPING_SECRET": SECRET,
            }
            before = len(audit.read_text().splitlines())
            command = "keys", PIPELINES / "encrypting.yaml", "--rewrap", "--yes"
            seconds.append(bench.timed(*command, source="raw", target=f"{keys}-sealed", **variables))
            entries = map(json.loads, islice(audit.read_text().splitlines(), before, None))
            calls.append(sum(entry["type"] == "request" for entry in entries))
            bench.kafka.delete(keys)
    print(f"  Seconds for {count:,} keys: {spread(seconds, '.1f')}")
    print(f"  Calls to Vault: {spread(calls, '.0f')}")
