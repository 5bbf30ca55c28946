"""What `--state` adds to the job, and what must then be written, worked out without Tailrace.

Nothing here depends on how the partitions interleave, so the input topic alone decides the outputs.
"""

import json
import time
from collections import defaultdict
from datetime import UTC, datetime

from tests.chaos import job

WITHIN_MS, EVERY_MS, GRACE_MS = 20_000, 10_000, 2_000
_START_MS = (int(time.time()) - 86_400) * 1000


def _device(scenario):
    """Without the key, a field stands for it, and so one worker must take all partitions."""
    return "_kafka.key" if scenario.state == "keyed" else "device"


def steps(scenario):
    """They store the marker, as a part of an entry's key and as a value."""
    device = _device(scenario)
    # A delete clears its key's state, so that of a person would depend on the moment of their request.
    by = [device, "if(person IS NULL, 1, NULL)"] if scenario.purge else device
    return [
        {"dedupe": {"by": [device, "id"], "within": f"{WITHIN_MS}ms", "idle": "never"}},
        {"previous": {"by": by, "fields": ["n", "pin"], "into": "before", "within": "1d"}},
        {"field_remover": {"remove": {"names": ["device", "id", "before.pin"]}}},
    ]


def output(topic, scenario):
    aggregate = {
        "by": {"group": "_kafka.key" if scenario.state == "keyed" else f"concat('site', n % {job.SITES})"},
        "every": f"{EVERY_MS}ms",
        "grace": f"{GRACE_MS}ms",
        "idle": "never",
        "late": "drop",
        "fields": {"records": "count(*)", "total": "sum(n)"},
    }
    return {"topic": topic, "steps": [{"aggregate": aggregate}], "key": {"expression": "`group`"}}


def event(number, scenario):
    """A key, a value and a timestamp. A key's ids come round every 13 s, and one record in 499 is late."""
    key, value = job.event(number, scenario)
    is_late = number % 499 == 0
    id = (
        b"null"
        if is_late or key.startswith(b"person")
        else b'"%b%d"' % (job.CANARY.encode(), number // job.KEYS % 13)
    )
    return key, b'{"device":"%b","id":%b,%b' % (key, id, value[1:]), _START_MS + number - 60_000 * is_late


def expected(messages, scenario):
    """Yields a list of what is due for each message. The last list has the windows that must have closed."""
    passed, last = defaultdict(dict), {}  # By key: when each id last passed, and the last record's number.
    clocks, windows = defaultdict(int), defaultdict(lambda: [0, 0])
    for message in messages:
        key, partition, (_, now) = message.key(), message.partition(), message.timestamp()
        before = f'{{"n":{last[key]}}}' if key in last and not key.startswith(b"person") else "null"
        due = job.expected(message, scenario, f',"before":{before}')
        fails = any(output == "letters" for output, *_ in due)
        record = json.loads(message.value()) if message.value().endswith(b"}") else None
        if record is None:
            pass
        elif record["status"] == "closed":
            passed.pop(key, None), last.pop(key, None)
        elif record["id"] and now - passed[key].get(record["id"], 0) < WITHIN_MS:
            due, fails = [], False
        elif not fails:
            passed[key][record["id"]], last[key] = now, record["n"]
            start = now // EVERY_MS * EVERY_MS
            is_open = start + EVERY_MS + GRACE_MS > clocks[partition]
            if is_open and (copies := sum(output == "all" for output, *_ in due)):
                site = b"site%d" % (record["n"] % job.SITES)
                sums = windows[(start, key, partition) if scenario.state == "keyed" else (start, site, None)]
                sums[0] += copies
                sums[1] += copies * record["n"]
        if not fails:
            clocks[partition] = max(clocks[partition], now)
        yield due
    clocks[None] = min(clocks.values())
    yield [
        ("windows", group, _result(group, start, *sums))
        for (start, group, partition), sums in sorted(windows.items())
        if start + EVERY_MS + GRACE_MS <= clocks[partition]
    ]


def _result(group, start, records, total):
    start, end = (f"{datetime.fromtimestamp(ms / 1000, UTC):%FT%T}.000Z" for ms in (start, start + EVERY_MS))
    fields = {"group": group.decode(), "window_start": start, "window_end": end}
    return json.dumps(fields | {"records": records, "total": total}, separators=(",", ":")).encode()
