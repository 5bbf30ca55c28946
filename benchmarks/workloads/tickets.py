"""A help desk's tickets, about 1,300 bytes, most of it the text of their comments."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import NAMES, iso_time, sometimes

SUBJECTS = 100_000
SENTENCES = (
    "The parcel has not arrived, though the page says that it was delivered.",
    'I chose "express" at the checkout.\nCould you look into it?',
    "Merci de votre réponse, le problème persiste après la mise à jour.",
    "We have asked the carrier, and will write again by tomorrow.",
    "A replacement is on its way.",
)


def record(number, chance):
    return {
        "id": 1_000_000 + number,
        "status": chance.choices(("open", "pending", "solved", "spam"), (35, 25, 35, 5))[0],
        "priority": chance.choice(("low", "normal", "high", None)),
        "opened_at": iso_time(number, chance, 3),
        "subject": chance.choice(SENTENCES)[:30],
        "requester": {"id": f"c{SUBJECT}", "name": chance.choice(NAMES), "locale": "fr-FR"}
        | sometimes(chance, 0.6, mobile_phone="+1 202 555 0100", work_phone="+1 202 555 0199"),
        "tags": chance.sample(("shipping", "refund", "vip", "app", "billing"), chance.randrange(4)),
        "comments": [_comment(number, chance) for _ in range(chance.randrange(1, 6))],
        "fields": {f"field_{each}": chance.randrange(50) for each in chance.sample(range(40), 5)},
    }


def _comment(number, chance):
    return {
        "at": iso_time(number, chance, 3),
        "public": chance.random() < 0.8,
        "body": " ".join(chance.choices(SENTENCES, k=chance.randrange(1, 7))),
        "client": {"ip": f"203.0.113.{chance.randrange(256)}", "channel": chance.choice(("web", "mail"))},
    }
