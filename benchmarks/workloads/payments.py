"""Card authorizations, about 420 bytes. Their pipeline computes more than it removes."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import NAMES, identifier, iso_time, sometimes

SUBJECTS = 500_000
CITIES = ("Lyon", "Malmö", "Porto", "Kraków")


def record(number, chance):
    result = chance.choices(("approved", "declined"), (93, 7))[0]
    return {
        "id": identifier(chance),
        "created": iso_time(number, chance, 3),
        "mode": chance.choices(("live", "sandbox"), (97, 3))[0],
        "amount": chance.randrange(100, 90_000),
        "currency": chance.choice(("eur", "sek", "pln")),
        "result": result,
        "card": {
            "number": f"400000{chance.randrange(10**10):010}",
            "holder": chance.choice(NAMES),
            "expiry": f"{chance.randrange(1, 13):02}/29",
            "brand": "visa",
        },
        "payer": {
            "account": f"acct_{SUBJECT}",
            "email": f"{SUBJECT}@example.{chance.choice(('org', 'net'))}",
        },
        "merchant": {"id": chance.randrange(5_000), "mcc": "5411", "city": chance.choice(CITIES)},
        "risk": {
            "score": chance.randrange(1000) / 1000,
            "rules": chance.sample(("velocity", "geo", "bin"), 2),
        },
        **sometimes(chance, 0.3, three_ds={"version": "2.2.0", "challenged": chance.random() < 0.2}),
    }
