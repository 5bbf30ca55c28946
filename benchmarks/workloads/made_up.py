"""Made-up values that several workloads use."""

import base64
import uuid
from datetime import UTC, datetime

START = 1_780_000_000  # Seconds since 1970.
NAMES = ("Jane Doe", "Zoé Exemple", "山田太郎", "D'Arcy Roe", "Max Müster")


def identifier(chance) -> str:
    return str(uuid.UUID(bytes=chance.randbytes(16), version=4))


def iso_time(number, chance, decimals) -> str:
    second = datetime.fromtimestamp(START + number, UTC)
    return f"{second:%Y-%m-%dT%H:%M:%S}.{chance.randrange(10**decimals):0{decimals}}Z"


def opaque(chance, size) -> str:
    return base64.b64encode(chance.randbytes(size)).decode()


def sometimes(chance, share, **fields) -> dict:
    """Each of the fields, in that share of the calls."""
    return {name: fields[name] for name in fields if chance.random() < share}
