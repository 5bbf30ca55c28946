"""Web analytics, about 590 bytes. The properties are free-form, and the context differs by visitor."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import NAMES, identifier, iso_time, sometimes

SUBJECTS = 1_000_000
BROWSER = (
    "Mozilla/5.0 (Windows NT 10.0; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36"
)


def record(number, chance):
    return {
        "type": "track",
        "event": chance.choice(("Product Added", "Cart Viewed", "Checkout Started")),
        "messageId": identifier(chance),
        "anonymousId": identifier(chance),
        "userId": f"u-{SUBJECT}" if chance.random() < 2 / 3 else None,
        "timestamp": iso_time(number, chance, 3),
        "channel": "bot" if number % 20 == 7 else "web",
        "properties": _properties(chance),
        "context": _context(chance),
    }


def _properties(chance):
    known = {
        "sku": f"P{chance.randrange(10_000)}",
        "price": chance.randrange(100, 30_000) / 100,
        "quantity": chance.randint(1, 4),
        "coupon": None,
        "query": '27" monitor stand',
        "category": "Office/Screens",
        "position": chance.randrange(50),
        "email": f"{SUBJECT}@example.org",
        "variant": chance.choice(("A", "B")),
        "items": [{"sku": f"P{line}", "price": 4.5} for line in range(chance.randrange(4))],
    }
    return {name: known[name] for name in chance.sample(list(known), chance.randint(2, 6))}


def _context(chance):
    referrer = sometimes(chance, 0.5, referrer="https://example.net/?q=desk")
    traits = {"name": chance.choice(NAMES), "phone": "+1 202 555 0100"}
    return {
        "ip": f"198.51.100.{chance.randrange(256)}",
        "locale": "fr-FR",
        "userAgent": BROWSER.format(chance.randint(125, 135)),
        "page": {"path": f"/p/{chance.randrange(1000)}", **referrer, "title": "Écrans plats"},
        **sometimes(chance, 0.3, campaign={"name": "autumn", "source": "feed"}, traits=traits),
    }
