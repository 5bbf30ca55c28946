"""Looks up an IP address among rows whose keys are networks, where the longest prefix wins."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from socket import AF_INET, inet_pton

from worker.records.values import Value
from worker.tables.layout import BadRow, Layout
from worker.tables.matching import Key
from worker.tables.memory import Rows
from worker.tables.table import Answers


def parse_address(key: Key) -> IPv4Address | IPv6Address | None:
    """Parses an IP address, or returns None. An IPv4 address inside IPv6 counts as IPv4."""
    if not isinstance(key, str):
        return None
    try:
        if ":" not in key:
            return IPv4Address(inet_pton(AF_INET, key.strip()))  # Four times as fast as from text.
        address = ip_address(key.strip())
    except (OSError, ValueError):
        return None
    return getattr(address, "ipv4_mapped", None) or address


class NetworkRows(Rows):
    """Rows keyed by network. Each is filed under its prefix, behind bits that tell its length and version."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        # The host bits of the networks in use, by IP version, the fewest first.
        self._host_bits: dict[int, list[int]] = {4: [], 6: []}

    def filed_under(self, key: Value) -> Key:
        try:
            network = ip_network(key if isinstance(key, str) else "", strict=False)
        except ValueError:
            raise BadRow("the key is not a network; write it like 192.0.2.0/24 or 2001:db8::/32") from None
        address, host_bits = network.network_address, network.max_prefixlen - network.prefixlen
        address = getattr(address, "ipv4_mapped", None) or address
        if host_bits not in self._host_bits[address.version]:
            self._host_bits[address.version] = sorted([*self._host_bits[address.version], host_bits])
        return _marked(address) >> host_bits

    def get_many(self, keys: Collection[Key]) -> Answers:
        found: Answers = {}
        for key in keys:
            if address := parse_address(key):
                marked = _marked(address)
                for host_bits in self._host_bits[address.version]:
                    if (row := self.by_key.get(marked >> host_bits)) is not None:
                        found[key] = self.opened(row)
                        break
        return found


def new_rows(layout: Layout) -> Rows:
    """Returns an empty set of rows, of the kind that the lookup's `match_as` asks for."""
    return NetworkRows(layout) if layout.by_network else Rows(layout)


def _marked(address: IPv4Address | IPv6Address) -> int:
    return address.version << address.max_prefixlen | int(address)
