"""The anonymizing functions. Targets: 5 µs a call (`tokenize` 10), and 20 MB a second for `redact`."""

import json
import random
import time
from collections import deque
from itertools import starmap

from worker.formats.json import decode_record
from worker.sql.expression import Dialect, Expression

CALLS = 5_000
ROUNDS = 7
DIALECT = Dialect(hash_secret=b"correct-horse-battery-staple")

EXPRESSIONS = (
    "ip_prefix(v4)",
    "ip_prefix(v6)",
    "shift_date(time, id, 30)",
    "shift_date(timestamp_millis(millis), id, 30)",
    "bucket(lat, 0.1)",
    "bucket(millis, 60000)",
    "geohash(lat, lon, 6)",
    "tokenize(card)",
    "detokenize(card)",
)
# A third of these hold something to take out.
LOG_LINES = (
    '{v4} - - [01/Mar/2024:09:30:00 +0000] "GET /api/items/{id} HTTP/1.1" 200 5123 "-" '
    '"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"',
    "{time} WARN  [http-nio-8080-exec-7] c.e.auth.LoginService - password reset for user{id}@example.com",
    "{time} INFO  [main] c.e.orders.OrderService - order {id} accepted after 132 ms with 3 items in it",
    "{time} DEBUG [pool-2-thread-1] o.a.k.c.consumer.internals.Fetcher - fetched 500 records from orders-3",
    'time={time} level=info msg="request finished" method=POST path=/v2/checkout status=201 duration=0.0431s',
    "{time} ERROR [scheduler-1] c.e.billing.Retry - upstream timed out, will try again (attempt 2 of 5)",
)
# Each is repeated, to make a detector start again and again.
HOSTILE = ("a", "a@", "@a.", "1", "1.", "4111 ", "1:", "::", "+1 ", "01 ", "DE89 ", "tel ", "٤", '"')


def fields(chance):
    return {
        "id": chance.randrange(10**6),
        "v4": ".".join(str(chance.randrange(1, 255)) for _ in range(4)),
        "v6": ":".join(f"{chance.getrandbits(16):x}" for _ in range(8)),
        "time": f"2024-03-{chance.randint(1, 28):02}T09:{chance.randrange(60):02}:07"
        f".{chance.randrange(1000):03}Z",
        "millis": 1_709_285_400_000 + chance.randrange(10**9),
        "lat": round(chance.uniform(-90, 90), 6),
        "lon": round(chance.uniform(-180, 180), 6),
        "card": "-".join(f"{chance.randrange(10**4):04}" for _ in range(4)),
    }


def seconds(function, calls, rounds=ROUNDS):
    """CPU time for all the calls, in the best round."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        deque(starmap(function, calls), maxlen=0)
        times.append(time.process_time() - start)
    return min(times)


def run(bench):
    chance = random.Random(1)
    samples = [fields(chance) for _ in range(CALLS)]
    records = [decode_record(json.dumps(each).encode()) for each in samples]
    print("| Expression | µs a call |\n|---|--:|")
    for text in EXPRESSIONS:
        expression = Expression(text, DIALECT)
        calls = [[record[name] for (name,) in expression.references] for record in records]
        print(f"| `{text}` | {seconds(expression.evaluate, calls) / CALLS * 1e6:.2f} |")

    redact = Expression("redact(line)").evaluate
    lines = [[chance.choice(LOG_LINES).format(**each)] for each in samples]
    taken = seconds(redact, lines)
    megabytes = sum(len(line) for (line,) in lines) / 1e6
    print(
        f"\n`redact` on log lines: {megabytes / taken:.1f} MB a second, {taken / CALLS * 1e6:.2f} µs a line"
    )
    print("\n| Repeated text | ns a character, of 20,000 | of 200,000 |\n|---|--:|--:|")
    for piece in HOSTILE:
        small, large = (
            seconds(redact, [[piece * (n // len(piece))]], 2) / n * 1e9 for n in (20_000, 200_000)
        )
        print(f"| `{piece}` | {small:.0f} | {large:.0f} |")
