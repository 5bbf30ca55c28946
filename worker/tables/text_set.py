"""A compact set of strings for erasure lists, which holds ten million ids in about half a GiB."""

from collections.abc import Collection, Iterable, Iterator

# The first texts go into a plain set, which is the quickest to search but takes some 120 bytes for each.
MOST_UNPACKED = 1_200_000
_BUCKETS = 1 << 20
# No UTF-8 has this byte.
_SEPARATOR = b"\xff"


class TextSet(Collection[str]):
    """A set of texts that only grows. One thread may add while others read."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.unpacked: set[str] = set()
        # By hash, the other texts, with a separator on either side of each.
        self.buckets: list[bytes] = []
        self._packed = 0
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        if len(self.unpacked) < MOST_UNPACKED:
            self.unpacked.add(text)
        elif text not in self.unpacked:
            self.buckets = self.buckets or [_SEPARATOR] * _BUCKETS
            at, entry = hash(text) % _BUCKETS, _entry(text)
            if self.buckets[at].find(entry) < 0:
                self.buckets[at] += entry[1:]
                self._packed += 1

    def __contains__(self, text: object) -> bool:
        if text in self.unpacked:
            return True
        if not self.buckets or not isinstance(text, str):
            return False
        return self.buckets[hash(text) % _BUCKETS].find(_entry(text)) >= 0

    def __iter__(self) -> Iterator[str]:
        yield from tuple(self.unpacked)
        for bucket in self.buckets:
            for entry in bucket.split(_SEPARATOR)[1:-1]:
                yield entry.decode(errors="surrogatepass")

    def __len__(self) -> int:
        return len(self.unpacked) + self._packed


def _entry(text: str) -> bytes:
    return b"\xff%b\xff" % text.encode(errors="surrogatepass")
