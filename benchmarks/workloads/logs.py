"""Container logs with a request in each, about 900 bytes. One in ten has a stack trace."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import identifier, iso_time, sometimes

SUBJECTS = 200_000
SERVICES = ("cart", "search", "billing", "gateway")


def record(number, chance):
    service, path = chance.choice(SERVICES), f"/api/v2/items/{chance.randrange(10**6)}"
    trace = "".join(f"\tat org.example.{service}.Handler.run(Handler.java:{line})\n" for line in range(12))
    return {
        "@timestamp": iso_time(number, chance, 6),
        "level": chance.choices(("INFO", "DEBUG", "WARN"), (80, 10, 10))[0],
        "message": f'GET "{path}" took {chance.randrange(900)} ms',
        "trace_id": chance.randbytes(16).hex(),
        "http": {
            "method": "GET",
            "url": f"{path}?session={chance.randbytes(8).hex()}",
            "status": chance.choice((200, 200, 200, 404, 500)),
            "headers": {"accept": "application/json", "authorization": f"Bearer {identifier(chance)}"}
            | sometimes(chance, 0.5, cookie="theme=dark; seen=1", referer="https://example.com/"),
        },
        "user": {"id": f"u{SUBJECT}", "roles": chance.sample(("buyer", "seller", "staff"), 2)},
        "kubernetes": {
            "namespace": "shop",
            "pod": f"{service}-{chance.randbytes(5).hex()}",
            "node": f"node-{chance.randrange(40)}",
            "labels": {"app.kubernetes.io/name": service, "app.kubernetes.io/version": "4.2.1"},
            "annotations": {"checksum/config": chance.randbytes(32).hex(), "prometheus.io/scrape": "true"},
        },
        **sometimes(chance, 0.1, error={"type": "IllegalStateException", "stack": trace}),
    }
