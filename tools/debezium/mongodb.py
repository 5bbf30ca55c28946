"""What happens in MongoDB while Debezium is recorded."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from tests.servers.java import Server, free_port
from tools.debezium.recorder import java, record

VERSION = "3.3.0.Final"


def _insert(number: int) -> dict[str, object]:
    return {
        "insert": "users",
        "documents": [{"_id": number, "email": f"u{number}@example.org", "plan": "free"}],
    }


def _update(number: int) -> dict[str, object]:
    return {"update": "users", "updates": [{"q": {"_id": number}, "u": {"$set": {"plan": "gold"}}}]}


def _delete(number: int) -> dict[str, object]:
    return {"delete": "users", "deletes": [{"q": {"_id": number}, "limit": 1}]}


# Each is a transaction. In the last, the document is gone before the connector can read its update.
CHANGES = [[_insert(2)], [_update(1)], [_update(2), _delete(2)]]


def messages(schemas: bool) -> Iterator[bytes]:
    """From the snapshot to the delete."""
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        options = ["--replSet=rs", "--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket", "--dbpath=."]
        server = Server(["mongod", *options], port, folder / "log")
        server.start()
        stack.callback(server.kill)
        url = f"mongodb://127.0.0.1:{port}/?directConnection=true"
        command, pipe = java("mongodb", VERSION, "MongoShell.java", url), subprocess.PIPE
        shell = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

        def run(transactions: list[list[dict[str, object]]]) -> None:
            for commands in transactions:
                print(json.dumps(commands), file=shell.stdin, flush=True)
                shell.stdout.readline()

        run([[_insert(1)]])
        settings = {
            "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
            "mongodb.connection.string": f"mongodb://127.0.0.1:{port}/?replicaSet=rs",
        }
        yield from record("mongodb", VERSION, settings, schemas, lambda: run(CHANGES), last=b'"op":"d"')
