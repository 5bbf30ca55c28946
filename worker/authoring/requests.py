"""Describes, for `explain`, which values a pipeline's lookups send to each server."""

from collections.abc import Iterator

from worker.authoring.field_comparison import FieldComparison
from worker.operations.operation import Operation
from worker.planning.lineage import Lineage, Traced, lineage
from worker.planning.outline import NamedFields
from worker.planning.plan import Branch, Plan
from worker.records.errors import RecordError
from worker.records.paths import RECORD, FieldPath
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.tables.remote import RemoteSource


def sent_to_servers(plan: Plan, schema: Schema | None) -> Iterator[str]:
    """A paragraph for each connection: its requests, and how each of their sources is treated."""
    requests: dict[str, dict[tuple[str, ...], None]] = {}
    for branch in plan.branches:
        for operation, server in _asking(branch):
            title = f"  {_request(server)}  [{operation.step}]"
            requests.setdefault(server.connection, {})[title, *_sources(branch, operation, schema)] = None
    for connection, paragraphs in requests.items():
        yield from ("", f"Server {connection} is sent", *(line for lines in paragraphs for line in lines))


def sent_more(new: Plan, old: Plan, schema: Schema | None) -> Iterator[str]:
    """A line for each value that a server is sent now, and was not sent before or was better hidden."""
    for branch in new.branches:
        for connection in dict.fromkeys(server.connection for _, server in _asking(branch)):
            changes = [
                [*_RequestComparison(connection, branch, before, schema).changes()] for before in old.branches
            ]
            yield from (f"server {connection}: {line}" for line in min(changes, key=len))


class _RequestComparison(FieldComparison):
    """Compares what two versions send to one server, in place of what they write."""

    def __init__(self, connection: str, new: Branch, old: Branch, schema: Schema | None) -> None:
        super().__init__(new, old, schema)
        self._connection = connection

    def _leaving(self, branch: Branch, traced: Lineage) -> list[tuple[FieldPath, Value]]:
        asking = [operation for operation, server in _asking(branch) if server.connection == self._connection]
        return [(RECORD, traced.requests.get(operation)) for operation in asking]


def _asking(branch: Branch) -> list[tuple[Operation, RemoteSource]]:
    return [
        (operation, table)
        for operation in branch.chain
        for table in operation.effects.tables
        if isinstance(table, RemoteSource)
    ]


def _request(server: RemoteSource) -> str:
    if server.server == "http":
        return f"{'POST' if server.posts else 'GET'} {server.target}"
    return f"{'a query of' if server.server == 'postgres' else 'the key'} {server.target}"


def _sources(branch: Branch, operation: Operation, schema: Schema | None) -> list[str]:
    named = NamedFields([branch])
    try:
        traced = lineage(branch, named, named.input_outline(schema).make_example(Traced.input))
    except RecordError as error:
        return [f"    unknown, since the steps could not be followed: {error}"]
    sources = traced.requests.get(operation, Traced({})).sources
    width = max((len(str(source)) for source in sources), default=0)
    lines = [f"    {source!s:{width}}  {exposure.treatment.phrase}" for source, exposure in sources.items()]
    return lines or ["    nothing of the record"]
