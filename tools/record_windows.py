"""Records the windows into which DuckDB puts times around changes of daylight saving.

pip install duckdb && python tools/record_windows.py > tests/state/duckdb_windows.json
"""

import json
from datetime import datetime

import duckdb

CHANGES = {
    "Europe/Paris": ["2025-03-30T01:00Z", "2025-10-26T01:00Z"],
    "America/New_York": ["2025-03-09T07:00Z", "2025-11-02T06:00Z"],
    "America/Santiago": ["2025-04-06T03:00Z", "2025-09-07T04:00Z"],  # At midnight.
    "Australia/Lord_Howe": ["2025-04-05T15:00Z", "2025-10-04T15:30Z"],  # By half an hour.
    "Asia/Kathmandu": ["2025-06-01T00:00Z"],  # It has none, and is 5:45 ahead.
}
# Up to an hour, a window has a fixed length and starts on the clock. A longer one ends by the clock too.
FIXED = (
    "time_bucket($every, at_time, origin := TIMESTAMPTZ '2000-01-01 00:00Z' - to_seconds(timezone(at_time)))"
)
BY_THE_CLOCK = "time_bucket($every, at_time::TIMESTAMP)::TIMESTAMPTZ"
# Each length in minutes, with DuckDB's start of a window, and the minutes covered on each side of a change.
LENGTHS = {
    15: (FIXED, 70),
    60: (FIXED, 200),
    360: (BY_THE_CLOCK, 800),
    1440: ("time_bucket($every, at_time, current_setting('TimeZone'))", 3000),
}
STEP_MS = 420_000


def case(zone, change, minutes):
    start, reach = LENGTHS[minutes]
    middle = int(datetime.fromisoformat(change).timestamp() * 1000)
    steps = reach * 60_000 // STEP_MS
    times = [middle - steps * STEP_MS, middle + steps * STEP_MS, STEP_MS]
    every = "INTERVAL 1 DAY" if minutes == 1440 else f"INTERVAL {minutes} MINUTE"
    duckdb.execute(f"SET TimeZone = '{zone}'")
    windows = duckdb.execute(
        f"SELECT epoch_ms({start.replace('$every', every)}), count(*)"
        " FROM (SELECT to_timestamp(range / 1000) AS at_time FROM range(?, ?, ?)) GROUP BY 1 ORDER BY 1",
        times,
    ).fetchall()
    return {"zone": zone, "every": f"{minutes}m", "times": times, "starts_and_counts": windows}


if __name__ == "__main__":
    cases = [
        case(zone, change, minutes) for zone in CHANGES for change in CHANGES[zone] for minutes in LENGTHS
    ]
    lines = ",\n".join(json.dumps(found, separators=(",", ":")) for found in cases)
    print(f'{{"duckdb":"{duckdb.__version__}","cases":[\n{lines}\n]}}')
