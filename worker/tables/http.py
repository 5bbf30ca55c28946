"""A lookup table behind an HTTP API, which is sent a GET or a POST for each key, several at a time."""

import asyncio
import re
import ssl
import time
from collections import deque
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeAlias
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable, SettingsError
from worker.tables.bad_keys import STRIKE_SECONDS, BadKeys
from worker.tables.remote import (
    LARGEST_ROW,
    TOO_LARGE,
    Parts,
    RemoteSource,
    RemoteTable,
    Replies,
    Reply,
)
from worker.tables.table import Connection

LONGEST_RETRY_AFTER = 3_600
LONGEST_URL = 8_000  # What RFC 9110 asks every server to take. Beyond it, some just hang up.
UNREAD_BYTES = 16 << 20
_HEADER = re.compile(r"([\w-]+): *([\t -~]*)", re.ASCII)
# Servers resolve these even where they are percent-encoded.
_has_dot_segment = re.compile(r"(^|[/\\])\.\.?([/\\;]|$)").search
_LEAVES_PATH = RecordError("LOOKUP_KEY", "the key holds '.' or '..' as a part of a path, so it is not sent")
_TOO_LONG = RecordError("LOOKUP_KEY", f"the key makes a URL of over {LONGEST_URL:,} bytes, so it is not sent")
_MEANINGS = {
    **dict.fromkeys((200, 201, 203), "row"),
    **dict.fromkeys((202, 204, 205, 404, 410), "miss"),
    **dict.fromkeys((401, 407), "refusal"),
    **dict.fromkeys((408, 425, 429, *range(501, 600)), "outage"),
    **dict.fromkeys((403, 500), "key or server"),
}

# For each key, a status that may be the fault of that key or of the whole server.
Errors: TypeAlias = dict[Parts, int]


class HttpTable(RemoteTable):
    """A table behind an HTTP API. It runs its own event loop while a batch waits."""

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
        if source.posts:
            self._headers["Content-Type"] = "application/json"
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
        self._proxy = _proxy_for(base)
        self._meanings = _MEANINGS | dict(source.statuses)
        self._bad_keys = BadKeys()

    def check(self) -> None:
        """Asks for a trial key. Any reply will do that neither refuses nor reports an outage."""
        if self.source.posts:
            self._try_without_posting()
        elif not any(isinstance(reply, bytes) for _, reply in [*self.fetch([self.source.trial_key])]):
            self.untested = "the key 0 has no row, as with a wrong `path`; try a real key with `preview`"

    def _try_without_posting(self) -> None:
        """A body that no record gave could have an effect on the server."""
        response, body = self._loop.run_until_complete(self._request("OPTIONS", self._url(())))
        if self._meanings.get(response.status) == "refusal":
            self._reply(response, body)
        self.untested = "the server answers, but nothing was posted; try a real record with `preview`"

    def close(self) -> None:
        if self._session:
            self._loop.run_until_complete(self._session.close())
        self._loop.close()

    def fetch(self, keys: list[Parts]) -> Replies:
        if (wait := self._quiet_until - time.monotonic()) > 0:
            raise self.unavailable(f"the server asked for a pause, which ends in {wait:.0f} s")
        # So that a slow server does not hold the transaction open. The next try asks for the rest.
        deadline = time.monotonic() + self.source.timeout_seconds
        waiting, errors = deque(self._bad_keys.begin(keys)), Errors()
        while waiting and self._may_go_on(errors, deadline):
            replies: dict[Parts, Reply] = {}
            problems = self._loop.run_until_complete(self._get_some(waiting, replies, errors, deadline))
            yield from replies.items()
            if problems:
                raise max(problems, key=lambda problem: isinstance(problem, ServiceRefused))
        if errors:
            yield from self._blame_keys(errors)
        if waiting:
            raise self.unavailable("it is too slow to serve a batch within `timeout_seconds`")
        self._bad_keys.end()

    def _may_go_on(self, errors: Errors, deadline: float) -> bool:
        return time.monotonic() <= deadline and not self._bad_keys.is_outage(len(errors))

    def _blame_keys(self, errors: Errors) -> Replies:
        """Fails the keys that the server has long been unable to serve. Raises while any is in doubt."""
        status = max(errors.values())
        answers = f"the server answers with status {status}"
        if not self._answers_good_request(status):
            self._bad_keys.note_outage()
            raise self.unavailable(answers)
        if self._bad_keys.is_outage():
            self._bad_keys.note_outage()
            raise self.unavailable(
                f"{answers} for a tenth of the keys or more; if that is normal, list it under `statuses`"
            )
        failed = [key for key in errors if self._bad_keys.strike(key)]
        for key in failed:
            problem = f"{self.name} keeps answering with status {errors[key]} for this key, and serves others"
            yield key, RecordError("LOOKUP_ROW", problem)
        if len(failed) < len(errors):
            raise self.unavailable(
                f"{answers} for a key, whose records fail if that lasts {STRIKE_SECONDS} s"
            )

    def _answers_good_request(self, status: int) -> bool:
        """Repeats a request that went well. Raises ServiceRefused if the server forbids every key."""
        good_keys, statuses = self._bad_keys.good_keys(), {status}
        # The trial key can show that the credentials work, but not that the server does.
        for key in good_keys or [self.source.trial_key] * (status == 403 and not self.source.posts):
            if not isinstance(reply := self._loop.run_until_complete(self._get(key)), int):
                return bool(good_keys) and not isinstance(reply, RecordError)
            statuses.add(reply)
        if statuses == {403}:
            raise self.refused(
                "the server refused the credentials with status 403; correct them, "
                "or add `statuses: {403: miss}` if it answers so for an unknown key"
            )
        return False

    async def _get_some(
        self, waiting: deque[Parts], replies: dict[Parts, Reply], errors: Errors, deadline: float
    ) -> list[Exception]:
        """Sends requests until no key waits, or the replies are so large that they should be read first."""
        problems, size = list[Exception](), 0

        async def take_turns() -> None:
            nonlocal size
            try:
                while waiting and not problems and size < UNREAD_BYTES and self._may_go_on(errors, deadline):
                    if isinstance(reply := await self._get(key := waiting.popleft()), int):
                        errors[key] = reply
                        self._bad_keys.note_error(key)
                        continue
                    replies[key] = reply
                    size += len(reply) if isinstance(reply, bytes) else 0
                    if all(key) and not isinstance(reply, RecordError):
                        self._bad_keys.note_answer(key, has_row=reply is not None)
            except (ServiceUnavailable, ServiceRefused) as problem:
                problems.append(problem)

        await asyncio.gather(*(take_turns() for _ in range(self.source.concurrency)))
        return problems

    async def _get(self, key: Parts) -> Reply | int:
        """Requests one key's row. A number in place of a reply is a status that may be this key's fault."""
        if self.source.posts:
            return self._reply(*await self._request("POST", self._url(()), key[0].encode()))
        if not all(key):
            return None  # An empty key would ask for the whole collection.
        if any(map(_has_dot_segment, key)):
            return _LEAVES_PATH
        if len(url := self._url(key)) > LONGEST_URL:
            return _TOO_LONG
        return self._reply(*await self._request("GET", url))

    def _url(self, key: Parts) -> str:
        url = self._base + self._template.format(*[quote(part, safe="") for part in key])
        return url + ("&" if "?" in url else "?") + self._query if self._query else url

    async def _request(
        self, method: str, url: str, data: bytes | None = None
    ) -> tuple[aiohttp.ClientResponse, bytearray]:
        session = self._session = self._session or self._new_session()
        try:
            # The session's own headers would also go to a proxy, outside TLS.
            async with session.request(
                method,
                URL(url, encoded=True),
                data=data,
                headers=self._headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                body = bytearray()
                while len(body) <= LARGEST_ROW and (chunk := await response.content.read(1 << 16)):
                    body += chunk
            return response, body
        except (aiohttp.ClientError, OSError) as error:
            problem = self._problem(error)
        raise problem

    def _new_session(self) -> aiohttp.ClientSession:
        tls = ssl.create_default_context()
        # From 3.13, Python refuses a CA without a key usage, as private ones often are.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=self.source.concurrency, ssl=tls),
            timeout=aiohttp.ClientTimeout(self.source.timeout_seconds),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def _problem(self, error: Exception) -> Exception:
        match error:
            case aiohttp.ClientConnectorCertificateError():
                return self.refused("TLS could not be verified; name its CA's file in SSL_CERT_FILE")
            case aiohttp.ClientHttpProxyError(status=403 | 407):
                return self.refused(
                    f"the proxy refused with status {error.status}; correct HTTPS_PROXY or NO_PROXY"
                )
            case aiohttp.ClientProxyConnectionError():
                return self.unavailable("the proxy is down, or cannot be reached")
            case aiohttp.ClientConnectorError() | aiohttp.ClientHttpProxyError():
                return self.unavailable("the server is down, or cannot be reached")
            case TimeoutError():
                return self.unavailable("the server gave no answer within `timeout_seconds`")
        return self.unavailable(f"the server gave no whole reply ({type(error).__name__})")

    def _reply(self, response: aiohttp.ClientResponse, body: bytearray) -> Reply | int:
        status = response.status
        meaning = self._meanings.get(status, "fail")
        if meaning == "row":
            return TOO_LARGE if len(body) > LARGEST_ROW else bytes(body).removeprefix(b"\xef\xbb\xbf")
        retry_after = response.headers.get("Retry-After", "")
        # Some servers limit the rate with a 403, and then say when to come back.
        if meaning == "outage" or (retry_after and (status in (202, 403) or meaning == "key or server")):
            pause = min(_seconds(retry_after), LONGEST_RETRY_AFTER)
            self._quiet_until = max(self._quiet_until, time.monotonic() + pause)
            raise self.unavailable(f"the server answers with status {status}")
        if meaning == "miss":
            return None
        if meaning == "key or server":
            return status
        if meaning == "refusal":
            raise self.refused(f"the server refused the credentials with status {status}; correct them")
        hint = "; redirects are not followed, so correct the URL or `path`" * (300 <= status < 400)
        return RecordError("LOOKUP_ROW", f"{self.name} answered with status {status}{hint}")


def _proxy_for(url: URL) -> URL | None:
    """The proxy that the environment names. aiohttp would look for each request, and also read `.netrc`."""
    if not (proxy := getproxies().get(url.scheme)) or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    with suppress(ValueError):
        parsed = URL(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.host and parsed.scheme in HttpTable.schemes:
            return parsed
    raise SettingsError(f"{url.scheme.upper()}_PROXY is not the URL of an HTTP proxy; correct or unset it")


def _seconds(retry_after: str) -> float:
    """Returns the wait in a Retry-After header, which gives either seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


TABLE = HttpTable
