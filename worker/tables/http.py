"""Rows behind an HTTP API: a GET for each key, side by side."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import aiohttp
from yarl import URL

from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable, SettingsError
from worker.tables.remote import LARGEST_ROW, TOO_LARGE, Parts, RemoteSource, RemoteTable, Reply
from worker.tables.table import Connection

LONGEST_RETRY_AFTER = 3_600
UNREAD_BYTES = 16 << 20
_HEADER = re.compile(r"([\w-]+): *([\t -~]*)", re.ASCII)
# Servers resolve these even where they are percent-encoded.
_has_dot_segment = re.compile(r"(^|[/\\])\.\.?([/\\;]|$)").search
_LEAVES_PATH = RecordError("LOOKUP_KEY", "the key holds '.' or '..' as a part of a path, so it is not sent")


class HttpTable(RemoteTable):
    """Runs its own event loop while a batch waits."""

    schemes = ("https", "http")

    def __init__(self, source: RemoteSource, connection: Connection) -> None:
        super().__init__(source, connection)
        try:
            base = URL(connection.url)
            if not base.host or base.fragment:
                raise ValueError
        except ValueError:
            raise self.bad_url("is not a URL; percent-encode its password") from None
        self._base, self._query = str(base.with_query(None)).rstrip("/"), base.raw_query_string
        self._template = quote(source.template, safe="{}/?&=%:@,;+$!*'()[]")
        self._headers = {"Accept": "application/json", "User-Agent": "tailrace"}
        for line in filter(None, map(str.strip, connection.headers.splitlines())):
            if not (header := _HEADER.fullmatch(line)) or (
                base.user and header[1].lower() == "authorization"
            ):
                raise SettingsError(
                    f"TAILRACE_CONNECTION_HEADERS__{source.variable} needs `Name: value` on each "
                    "line, in ASCII, and no Authorization if the URL has a user"
                )
            self._headers[header[1].title()] = header[2]
        self._loop = asyncio.new_event_loop()
        self._session: aiohttp.ClientSession | None = None
        self._quiet_until = 0.0

    def check(self) -> None:
        """Any reply will do that neither refuses nor reports an outage."""
        for _ in self.fetch([self.source.trial_key]):
            pass

    def close(self) -> None:
        if self._session:
            self._loop.run_until_complete(self._session.close())
        self._loop.close()

    def fetch(self, keys: list[Parts]) -> Iterator[tuple[Parts, Reply]]:
        if (wait := self._quiet_until - time.monotonic()) > 0:
            raise self.unavailable(f"the server asked for a pause, which ends in {wait:.0f} s")
        # So that a slow server does not hold the transaction open. The next try asks for the rest.
        deadline = time.monotonic() + self.source.timeout_seconds
        waiting, answered = iter(keys), 0
        while answered < len(keys):
            replies: dict[Parts, Reply] = {}
            problems = self._loop.run_until_complete(self._get_some(waiting, replies, deadline))
            yield from replies.items()
            if problems:
                raise max(problems, key=lambda problem: isinstance(problem, ServiceRefused))
            answered += len(replies)

    async def _get_some(
        self, waiting: Iterator[Parts], replies: dict[Parts, Reply], deadline: float
    ) -> list[Exception]:
        """Goes on until no key waits, or the replies are so large that they should be read first."""
        source, problems, size = self.source, list[Exception](), 0
        session = self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=source.concurrency),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(source.timeout_seconds),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

        async def take_turns() -> None:
            nonlocal size
            try:
                while not problems and size < UNREAD_BYTES and (key := next(waiting, None)):
                    if time.monotonic() > deadline:
                        raise self.unavailable("it is too slow to serve a batch within `timeout_seconds`")
                    replies[key] = reply = await self._get(session, key)
                    size += len(reply) if isinstance(reply, bytes) else 0
            except (ServiceUnavailable, ServiceRefused) as problem:
                problems.append(problem)

        await asyncio.gather(*(take_turns() for _ in range(source.concurrency)))
        return problems

    async def _get(self, session: aiohttp.ClientSession, key: Parts) -> Reply:
        if not all(key):
            return None  # It would ask for the whole collection.
        if any(map(_has_dot_segment, key)):
            return _LEAVES_PATH
        url = self._base + self._template.format(*[quote(part, safe="") for part in key])
        if self._query:
            url += ("&" if "?" in url else "?") + self._query
        try:
            async with session.get(URL(url, encoded=True), allow_redirects=False) as response:
                body = bytearray()
                while len(body) <= LARGEST_ROW and (chunk := await response.content.read(1 << 16)):
                    body += chunk
            return self._reply(response, body)
        except aiohttp.ClientConnectorCertificateError:
            problem: Exception = self.refused(
                "TLS could not be verified; name its CA's file in SSL_CERT_FILE"
            )
        except (aiohttp.ClientError, OSError) as error:
            problem = self.unavailable(f"the server gave no whole reply ({type(error).__name__})")
        raise problem

    def _reply(self, response: aiohttp.ClientResponse, body: bytearray) -> Reply:
        status = response.status
        if 200 <= status < 300:
            return TOO_LARGE if len(body) > LARGEST_ROW else bytes(body).removeprefix(b"\xef\xbb\xbf")
        if status in (404, 410):
            return None
        if status in (401, 403, 407):
            raise self.refused(f"the server refused the credentials with status {status}; correct them")
        if status in (408, 425, 429) or status >= 500:
            pause = min(_seconds(response.headers.get("Retry-After", "")), LONGEST_RETRY_AFTER)
            self._quiet_until = max(self._quiet_until, time.monotonic() + pause)
            raise self.unavailable(f"the server answers with status {status}")
        hint = "; redirects are not followed, so correct the URL or `path`" * (300 <= status < 400)
        return RecordError("LOOKUP_ROW", f"{self.name} answered with status {status}{hint}")


def _seconds(retry_after: str) -> float:
    """The header gives either seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


TABLE = HttpTable
