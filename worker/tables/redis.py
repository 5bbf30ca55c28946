"""Rows in Redis or Valkey: each is JSON text or a hash."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.exceptions import (
    AuthenticationError,
    AuthorizationError,
    ClusterCrossSlotError,
    MovedError,
    NoPermissionError,
)
from redis.retry import Retry

from worker.records.errors import RecordError
from worker.tables.remote import LARGEST_ROW, TOO_LARGE, Parts, RemoteSource, RemoteTable, Reply
from worker.tables.table import Connection

# Redis serves nobody else during a command.
KEYS_PER_COMMAND = 1_000
_NOT_A_ROW = RecordError("LOOKUP_ROW", "the value in Redis is neither JSON text nor a hash of texts")


class RedisTable(RemoteTable):
    """Keys are arguments of MGET, EXISTS and HGETALL, and it sends no other command."""

    schemes = ("redis", "rediss", "valkey", "valkeys")

    def __init__(self, source: RemoteSource, connection: Connection) -> None:
        super().__init__(source, connection)
        scheme, _, rest = connection.url.partition("://")
        try:
            self._client: Any = redis.Redis.from_url(
                f"{scheme.replace('valkey', 'redis')}://{rest}",
                socket_timeout=source.timeout_seconds,
                socket_connect_timeout=source.timeout_seconds,
                retry=Retry(NoBackoff(), 0),
            )
            self._client.connection_pool.make_connection()  # Only this sees an unknown option.
        except (ValueError, TypeError, redis.RedisError):
            raise self.bad_url("is not a URL that redis-py takes; percent-encode its password") from None

    def connect(self) -> None:
        with self._errors():
            self._client.mget(name := self.source.template.format(*self.source.trial_key))
            self._client.exists(name)

    def close(self) -> None:
        self._client.close()

    def fetch(self, keys: list[Parts]) -> Iterator[tuple[Parts, Reply]]:
        fill = self.source.template.format
        for start in range(0, len(keys), KEYS_PER_COMMAND):
            some = keys[start : start + KEYS_PER_COMMAND]
            with self._errors():
                values = self._values([fill(*key).encode() for key in some])
            for key, value in zip(some, values, strict=True):
                yield key, TOO_LARGE if isinstance(value, bytes) and len(value) > LARGEST_ROW else value

    def _values(self, names: list[bytes]) -> list[Reply]:
        values: list[Reply] = self._client.mget(names)
        # MGET gives nothing both for a hash and for no value.
        unknown = [index for index, value in enumerate(values) if value is None]
        if unknown and self._client.exists(*[names[index] for index in unknown]):
            pipeline = self._client.pipeline(transaction=False)
            for index in unknown:
                pipeline.hgetall(names[index])
            for index, fields in zip(unknown, pipeline.execute(raise_on_error=False), strict=True):
                values[index] = _as_json(fields)
        return values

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
            if "certificate" in str(error).lower():
                problem = self.refused(f"TLS could not be verified; check ssl_ca_certs in {setting}")
            elif "DB index" in str(error):
                problem = self.refused(f"there is no such database; correct {setting}")
        raise problem


def _as_json(fields: dict[bytes, bytes] | redis.RedisError) -> Reply:
    if isinstance(fields, redis.RedisError):
        if "WRONGTYPE" not in str(fields):
            raise fields
        return _NOT_A_ROW
    try:
        return (
            msgspec.json.encode({name.decode(): text.decode() for name, text in fields.items()})
            if fields
            else None
        )
    except UnicodeDecodeError:
        return _NOT_A_ROW


TABLE = RedisTable
