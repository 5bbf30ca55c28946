"""A lookup table in Redis or Valkey, where each row is JSON, plain text or a hash."""

import ssl
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeAlias

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import (
    AuthenticationError,
    AuthorizationError,
    ClusterCrossSlotError,
    MovedError,
    NoPermissionError,
)
from redis.retry import Retry

from worker.records.errors import RecordError
from worker.records.values import Value
from worker.tables.remote import LARGEST_ROW, TOO_LARGE, Parts, RemoteSource, RemoteTable, Replies, Reply
from worker.tables.table import Connection

KEYS_PER_ROUND_TRIP = 1_000
KEYS_PER_MGET = 16  # A reply is read whole, so this bounds the memory for large values.
TRIES_WHILE_CHANGING = 8
_NOT_A_ROW = RecordError("LOOKUP_ROW", "the value in Redis is neither text nor a hash of texts")
_WRONG_TYPE = object()

# A lookup key, and the Redis key that holds its row.
Named: TypeAlias = tuple[Parts, bytes]


class RedisTable(RemoteTable):
    """A table in Redis. It sends only the commands MGET, EXISTS and HGETALL."""

    schemes = ("redis", "rediss", "valkey", "valkeys")

    def __init__(self, source: RemoteSource, connection: Connection) -> None:
        super().__init__(source, connection)
        scheme, _, rest = connection.url.partition("://")
        try:
            options: dict[str, Any] = {
                "socket_timeout": source.timeout_seconds,
                "socket_connect_timeout": source.timeout_seconds,
                **parse_url(f"{scheme.replace('valkey', 'redis')}://{rest}"),  # type: ignore[no-untyped-call]
                "retry": Retry(NoBackoff(), 0),
                "decode_responses": False,  # The URL may be shared with an application that sets it.
            }
            if scheme in ("rediss", "valkeys"):
                # From 3.13, Python refuses a CA without a key usage, as private ones often are.
                options.setdefault("ssl_exclude_verify_flags", [ssl.VERIFY_X509_STRICT])
            self._pool: Any = redis.ConnectionPool(**options)
            self._pool.make_connection()  # Only this sees an unknown option.
        except (ValueError, TypeError, redis.RedisError):
            raise self.bad_url("is not a URL that redis-py takes; percent-encode its password") from None

    def connect(self) -> None:
        name = self.source.template.format(*self.source.trial_key)
        self._ask_all(("MGET", name), ("EXISTS", name))

    def close(self) -> None:
        self._pool.disconnect()

    def decode(self, text: bytes) -> tuple[Value, bytes]:
        with suppress(ValueError):
            return super().decode(text)
        return (plain := text.decode()), msgspec.json.encode(plain)

    def fetch(self, keys: list[Parts]) -> Replies:
        fill = self.source.template.format
        for start in range(0, len(keys), KEYS_PER_ROUND_TRIP):
            named = [(key, fill(*key).encode()) for key in keys[start : start + KEYS_PER_ROUND_TRIP]]
            # MGET gives nothing both for a hash and for no value.
            unknown: list[Named] = []
            yield from self._texts(named, unknown)
            if unknown and self._ask_all(("EXISTS", *[name for _, name in unknown])) != [0]:
                yield from self._hashes(unknown)

    def _texts(self, named: list[Named], unknown: list[Named]) -> Replies:
        """Yields the rows that are text, and adds the other keys to `unknown`."""
        groups = [named[start : start + KEYS_PER_MGET] for start in range(0, len(named), KEYS_PER_MGET)]
        with closing(self._ask([("MGET", *[name for _, name in group]) for group in groups])) as answers:
            for group, texts in zip(groups, answers, strict=True):
                for (key, name), text in zip(group, texts, strict=True):
                    if text is None:
                        unknown.append((key, name))
                    else:
                        yield key, _bounded(text)

    def _hashes(self, named: list[Named]) -> Replies:
        no_hashes = []
        with closing(self._ask([("HGETALL", name) for _, name in named])) as answers:
            for (key, name), fields in zip(named, answers, strict=True):
                if fields is _WRONG_TYPE:
                    no_hashes.append((key, name))
                else:
                    yield key, _as_json(fields)
        for key, name in no_hashes:
            yield key, self._changed(name)

    def _changed(self, name: bytes) -> Reply:
        """Reads a Redis key again that was no text and then no hash, as it may have been set in between."""
        # Redis runs the commands of one packet in a row. A proxy may not, hence the further tries.
        for _ in range(TRIES_WHILE_CHANGING):
            [text], fields = self._ask_all(("MGET", name), ("HGETALL", name))
            if text is not None:
                return _bounded(text)
            if fields is not _WRONG_TYPE:
                return _as_json(fields)
        return _NOT_A_ROW

    def _ask_all(self, *commands: tuple[str | bytes, ...]) -> list[Any]:
        return [*self._ask(commands)]

    def _ask(self, commands: Sequence[tuple[str | bytes, ...]]) -> Generator[Any, None, None]:
        """Sends the commands at once, and reads one answer at a time, as redis-py's pipeline does not."""
        with self._errors():
            connection = self._pool.get_connection()
            try:
                connection.send_packed_command(connection.pack_commands(commands))
                for _ in commands:
                    yield _answer(connection)
            except BaseException:
                connection.disconnect()  # Answers may be left unread.
                raise
            finally:
                self._pool.release(connection)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        setting = self.source.setting
        try:
            yield
            return
        except (AuthenticationError, AuthorizationError):
            problem: Exception = self.refused(f"Redis refused the credentials; correct {setting}")
        except NoPermissionError:
            problem = self.refused(f"no permission; grant MGET, EXISTS and HGETALL on {self.source.target}")
        except (MovedError, ClusterCrossSlotError):
            problem = self.refused(f"Redis Cluster is not supported; point {setting} at a proxy for it")
        except (redis.RedisError, OSError) as error:
            problem = self.unavailable(f"Redis gave no rows ({type(error).__name__})")
            if isinstance(error, redis.TimeoutError):
                problem = self.unavailable("Redis gave no answer within `timeout_seconds`")
            elif isinstance(error, redis.ConnectionError | OSError):
                problem = self.unavailable("Redis is down or starting, or cannot be reached")
            if "certificate" in str(error).lower():
                problem = self.refused(f"TLS could not be verified; check ssl_ca_certs in {setting}")
            elif "DB index" in str(error):
                problem = self.refused(f"there is no such database; correct {setting}")
        raise problem


def _answer(connection: Any) -> Any:
    try:
        return connection.read_response()
    except redis.ResponseError as error:
        if "WRONGTYPE" not in str(error):
            raise
        return _WRONG_TYPE


def _bounded(text: bytes) -> Reply:
    return TOO_LARGE if len(text) > LARGEST_ROW else text


def _as_json(fields: dict[bytes, bytes] | list[bytes]) -> Reply:
    """Returns a hash as JSON. In version 2 of the protocol, a hash is a list of names and values in turn."""
    pairs = fields.items() if isinstance(fields, dict) else zip(fields[::2], fields[1::2], strict=True)
    try:
        row = {name.decode(): text.decode() for name, text in pairs}
    except UnicodeDecodeError:
        return _NOT_A_ROW
    return _bounded(msgspec.json.encode(row)) if row else None


TABLE = RedisTable
