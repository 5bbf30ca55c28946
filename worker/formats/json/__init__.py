"""Reads and writes JSON. Numbers keep their spelling, and no error repeats any of the data."""

from worker.formats.json import sparse
from worker.formats.json.pruning import PruningReader
from worker.formats.json.whole import MAX_DEPTH, decode_record, decode_value
from worker.records.projection import ProjectingReader, Projection
from worker.sql.json_text import encoder

__all__ = [
    "IS_COMPILED",
    "MAX_DEPTH",
    "READER",
    "decode_record",
    "decode_value",
    "encode_value",
    "encoder",
    "projecting_reader",
]

IS_COMPILED = not sparse.__file__.endswith(".py")
READER = "sparse, compiled" if IS_COMPILED else "whole-record, pure Python"

encode_value = encoder()


def projecting_reader(projection: Projection, root: str | None, *, shapes: bool = False) -> ProjectingReader:
    """Returns the sparse reader only if it is compiled: interpreted, it is far slower than reading whole.

    With `shapes`, the sparse reader checks the shapes of values too, and so builds less.
    """
    if not IS_COMPILED:
        return PruningReader(projection, root)
    return sparse.SparseReader(projection.with_shapes() if shapes else projection, root)
