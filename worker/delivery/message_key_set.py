"""Tracks which message keys each partition still holds, as hashes of eight bytes."""

from collections import defaultdict

_BUCKET_BITS = 16
_FINGERPRINT_BYTES, _PARTITION_BYTES = 6, 2
_ENTRY_BYTES = _FINGERPRINT_BYTES + _PARTITION_BYTES


class KeySet:
    """Holds a 64-bit hash of each key, and its partition, since a tombstone erases in one partition alone.

    The hash is salted anew in each process, so nobody can choose keys that collide.
    """

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def __contains__(self, key: bytes) -> bool:
        """Whether the key is in any partition."""
        bucket, fingerprint = self._locate(key)
        return _find(bucket, fingerprint) >= 0

    def put(self, key: bytes, partition: int, is_held: bool) -> None:
        """Adds the key to a partition if `is_held`, and otherwise removes it."""
        bucket, fingerprint = self._locate(key)
        entry = fingerprint + partition.to_bytes(4)[-_PARTITION_BYTES:]
        at = _find(bucket, entry)
        if is_held and at < 0:
            bucket += entry
            self._size += 1
        elif not is_held and at >= 0:
            del bucket[at : at + _ENTRY_BYTES]
            self._size -= 1

    def _locate(self, key: bytes) -> tuple[bytearray, bytes]:
        digest = hash(key)
        fingerprint = (digest >> _BUCKET_BITS).to_bytes(_FINGERPRINT_BYTES, signed=True)
        return self._buckets[digest % (1 << _BUCKET_BITS)], fingerprint


def _find(bucket: bytearray, start_of_entry: bytes) -> int:
    at = bucket.find(start_of_entry)
    while at > 0 and at % _ENTRY_BYTES:
        at = bucket.find(start_of_entry, at + 1)
    return at
