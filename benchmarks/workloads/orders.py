"""A shop's orders, about 800 bytes, with one to six lines each."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import NAMES, identifier, iso_time, sometimes

SUBJECTS = 500_000


def record(number, chance):
    lines = [_line(chance) for _ in range(chance.randint(1, 6))]
    return {
        "order_id": identifier(chance),
        "placed_at": iso_time(number, chance, 3),
        "status": "test" if number % 25 == 3 else chance.choice(("placed", "paid", "shipped")),
        "customer": {"id": f"c{SUBJECT}", "name": chance.choice(NAMES), "email": f"{SUBJECT}@example.org"},
        "shipping": {
            "street": f"Hauptstraße {chance.randint(1, 200)}",
            "postcode": f"{chance.randrange(10_000, 99_999)}",
            "country": chance.choice(("DE", "AT", "CH")),
        },
        "payment": {"method": "card", "card_last4": f"{chance.randrange(10_000):04}", "card_expiry": "09/29"},
        "lines": lines,
        "total_cents": sum(line["quantity"] * line["cents"] for line in lines),
        "currency": "EUR",
    }


def _line(chance):
    return {
        "sku": f"SKU-{chance.randrange(100_000)}",
        "title": chance.choice(("Desk lamp", "Thé vert, 100 g", "USB-C cable, 2 m")),
        "quantity": chance.randint(1, 3),
        "cents": chance.randrange(199, 20_000),
        "tax_rate": 0.19,
        **sometimes(chance, 0.15, gift_note="Happy birthday!"),
    }
