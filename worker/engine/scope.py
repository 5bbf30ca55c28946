"""The scope of a real record: the message that it came in."""

from collections.abc import Callable

from worker.engine.batch import Batch, Headers
from worker.formats.keys import utf8_text
from worker.processors.operation import Computation, Scope
from worker.records.types import INT, TIMESTAMP
from worker.records.values import MapValue, Typed, Value


class MessageScope(Scope):
    """One object serves every record: the engine points it at a batch and a row."""

    batch: Batch
    row: int

    def __init__(self, decode_key: Callable[[bytes, Headers], Value]) -> None:
        self._decode_key = decode_key

    def function(self, computation: Computation) -> Callable[..., Value]:
        """What `compute` calls."""
        return computation.evaluate

    def metadata(self, names: tuple[str, ...]) -> Value:
        batch, row = self.batch, self.row
        match names:
            case ("key",):
                key = batch.keys[row]
                return None if key is None else self._decode_key(key, batch.headers[row])
            case ("topic",):
                return batch.origins[row].topic()
            case ("partition",):
                return Typed(INT, batch.origins[row].partition())
            case ("offset",):
                return batch.origins[row].offset()
            case ("timestamp",):
                milliseconds = batch.timestamps[row]
                return None if milliseconds < 0 else Typed(TIMESTAMP, milliseconds * 1000)
        # Of repeated headers the last wins, as in Kafka's own clients.
        headers = dict(batch.headers[row] or ())
        if len(names) > 1:
            return _header_text(headers.get(names[1]))
        return MapValue({name: _header_text(value) for name, value in headers.items()})


class TypedScope(MessageScope):
    """For records with a schema. Their expressions have the schema's types, even where a value is null."""

    def __init__(
        self,
        decode_key: Callable[[bytes, Headers], Value],
        functions: dict[Computation, Callable[..., Value]],
    ) -> None:
        super().__init__(decode_key)
        self._functions = functions

    def function(self, computation: Computation) -> Callable[..., Value]:
        return self._functions.get(computation) or computation.evaluate

    def compute(self, computation: Computation, *values: Value) -> Value:
        return self.function(computation)(*values)


def _header_text(value: bytes | None) -> str | None:
    return None if value is None else utf8_text(value, "a header that an expression reads is not UTF-8")
