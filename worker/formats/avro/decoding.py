"""Decodes a whole Avro message with its schema's reader, and reports bad data as a record's error.

Written for mypyc.

Avro libraries forget a union's branch, normalize logical types and trust lengths, so this reads by itself.
"""

from typing import final

from worker.formats.avro.cursor import Cursor, Malformed, NeedsWhole
from worker.formats.avro.readers import ReaderMaker
from worker.formats.avro.reading import MAX_DEPTH, TypeReader
from worker.records.errors import RecordError
from worker.records.projection import ALL_PENDING, Projection
from worker.records.values import Value
from worker.schemas.model import Schema


@final
class BinaryDecoder:
    """Reads values of one schema. With `copies`, only Avro's writer can use what `read_projected` returns."""

    def __init__(self, schema: Schema, projection: Projection | None = None, copies: bool = False) -> None:
        self._schema = schema
        self._projection = projection
        self._copies = copies
        self._whole = ReaderMaker(schema, False).whole
        self._projected: TypeReader | None = None

    def read(self, data: bytes, start: int = 0) -> Value:
        cursor = Cursor(data, start)
        try:
            value = self._whole.read(cursor)
            if cursor.at == len(data):
                return value
            problem = "has bytes left over" if cursor.at < len(data) else "is cut off"
        except IndexError:
            problem = "is cut off"
        except UnicodeDecodeError:
            problem = "is cut off, or has a string that is not UTF-8"
        except RecursionError:
            problem = f"is nested more than {MAX_DEPTH} deep"
        except Malformed as error:
            problem = str(error)
        # Raised out here, so that an exception which holds the data is not its context.
        raise RecordError("INVALID_AVRO", f"the Avro data {problem}")

    def read_projected(self, data: bytes, start: int) -> tuple[Value, int]:
        """Returns the value, and the operations that are pending. Invalid or unusual data goes to `read`."""
        cursor = Cursor(data, start)
        try:
            if self._projected is None:
                self._projected = ReaderMaker(self._schema, self._copies).reader(
                    self._schema, self._projection
                )
            value = self._projected.read(cursor)
            if cursor.at == len(data) and not cursor.is_out_of_date:
                return value, cursor.pending
        except (NeedsWhole, Malformed, IndexError, UnicodeDecodeError, RecursionError, RecordError):
            pass
        if cursor.is_out_of_date:
            self._projected = None
        return self.read(data, start), ALL_PENDING
