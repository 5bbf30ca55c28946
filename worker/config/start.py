"""Where in the input to start, as `input.start` and `tailrace offsets --to` give it."""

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
    """As a Kafka timestamp. `timezone` is for a time that names none."""
    time = datetime.fromisoformat(iso_time)
    micros = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    # Kafka takes a negative time for a request of another kind.
    return max(0, (micros if time.tzinfo else zone_named(timezone).to_instant(micros)) // 1000)
