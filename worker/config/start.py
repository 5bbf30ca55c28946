"""Parses where in the input to start: `earliest`, `latest` or an ISO time."""

from datetime import UTC, datetime, timedelta

from worker.sql.calendar.zones import zone_named

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def checked_start(text: str) -> str:
    try:
        if text not in ("earliest", "latest"):
            datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("write earliest, latest, or an ISO time such as 2027-01-31T09:00:00Z") from None
    return text


def epoch_ms(iso_time: str, timezone: str) -> int:
    """Converts an ISO time to a Kafka timestamp. `timezone` applies if the time names no zone."""
    time = datetime.fromisoformat(iso_time)
    micros = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    # Kafka reads a negative time as a request for a special offset, such as the latest.
    return max(0, (micros if time.tzinfo else zone_named(timezone).to_instant(micros)) // 1000)
