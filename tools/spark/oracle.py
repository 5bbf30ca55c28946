"""Spark's answer to an expression over a record, from the cache on disk or else from a real Spark."""

import json
import re
import socket
import sqlite3
import subprocess
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

STATE = Path(__file__).parents[2] / ".spark"
SOCKET = STATE / "socket"
START_SECONDS = 180


class Oracle(ExitStack):
    """Uses the Spark that `make spark-server` keeps running, or starts one until it is closed."""

    def __init__(self, python: str) -> None:
        super().__init__()
        self._python = python
        STATE.mkdir(exist_ok=True)
        self._cache = sqlite3.connect(STATE / "answers.db", timeout=60, isolation_level=None)
        self.callback(self._cache.close)
        self._cache.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS answers (request TEXT PRIMARY KEY, reply TEXT)"
        )

    def answer(self, case: dict, null_types: dict[str, str]) -> dict:
        """`type` and `json`, or `error` and `message`. A null field takes its type from `null_types`."""
        records = case.get("rows") or [case["record"] or {"_": 0}]
        names = ", ".join(f"`{name.replace('`', '``')}`" for name in records[0])
        values = "), (".join(_row(record, null_types) for record in records)
        # The expression comes first, since Spark misreads `>>` anywhere after the word `array`.
        reply = self._ask(
            f"FROM (SELECT {case['expr']}\nAS v FROM VALUES ({values}) AS rec({names}))"
            " SELECT concat(to_json(array(typeof(v))), '\\n',"
            " to_json(struct(v), map('ignoreNullFields', 'false')))",
            case.get("timezone", "UTC"),
        )
        if "error" in reply:
            return {"error": reply["error"].split(".")[0], "message": reply["message"]}
        kind, value = reply["text"].split("\n", 1)
        return {"type": json.loads(kind)[0], "json": value.removeprefix('{"v":').removesuffix("}")}

    def examples(self, function: str) -> list[str]:
        """The expressions in Spark's own documentation of a function that read no table."""
        reply = self._ask(f"DESCRIBE FUNCTION EXTENDED `{function}`", "UTC")
        queries = re.findall(r"> SELECT (.*?);\n", reply.get("text", ""), re.DOTALL)
        return [query for query in queries if not re.search(r"(?i)\bFROM\s+(VALUES|\(|range)", query)]

    def _ask(self, sql: str, timezone: str) -> dict:
        request = json.dumps({"sql": sql, "timezone": timezone})
        cached = self._cache.execute("SELECT reply FROM answers WHERE request = ?", (request,)).fetchone()
        if cached:
            return json.loads(cached[0])
        self._connection.write(request + "\n")
        self._connection.flush()
        reply = self._connection.readline()
        if not reply:
            raise SystemExit(f"Spark went away while answering: {sql}")
        self._cache.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", (request, reply))
        return json.loads(reply)

    @cached_property
    def _connection(self):
        client = self.enter_context(socket.socket(socket.AF_UNIX))
        if client.connect_ex(str(SOCKET)):
            command = [self._python, Path(__file__).with_name("server.py"), SOCKET]
            server = self.enter_context(subprocess.Popen(command))
            self.callback(server.terminate)
            deadline = time.monotonic() + START_SECONDS
            while client.connect_ex(str(SOCKET)):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"Spark did not start. It needs Java 17, and pyspark in {self._python}.")
                time.sleep(0.5)
        return self.enter_context(client.makefile("rw", encoding="ascii"))


def _row(record: dict, null_types: dict[str, str]) -> str:
    return ", ".join(
        f"CAST(NULL AS {null_types[name]})" if value is None and name in null_types else literal(value)
        for name, value in record.items()
    )


def literal(value) -> str:
    """A JSON value in SQL, typed as Tailrace types it."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value)
        case int():
            return f"{value}L" if -(2**63) <= value < 2**63 else f"{value}BD"
        case float():
            return f"{value!r}D"
        case str():
            return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"
        case list():
            return f"array({', '.join(map(literal, value))})"
    return f"named_struct({', '.join(f'{literal(name)}, {literal(item)}' for name, item in value.items())})"
