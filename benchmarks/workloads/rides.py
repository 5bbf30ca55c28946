"""Finished rides on hired scooters. Most of a record is an array of positions."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import NAMES, identifier, iso_time, sometimes

SUBJECTS = 300_000


def record(number, chance):
    latitude, longitude = chance.uniform(59.2, 59.4), chance.uniform(17.9, 18.2)
    route = [
        {
            "seconds": 45 * point,
            "latitude": round(latitude + point * chance.uniform(0, 0.001), 6),
            "longitude": round(longitude + point * chance.uniform(0, 0.002), 6),
            "speed": round(chance.uniform(0, 20), 1),
        }
        for point in range(chance.randint(2, 12))
    ]
    return {
        "rideId": identifier(chance),
        "endedAt": iso_time(number, chance, 3),
        "rider": {
            "riderId": f"r{SUBJECT}",
            "name": chance.choice(NAMES),
            "plan": chance.choice(("day", "none")),
        },
        "vehicle": {"vehicleId": f"SC-{chance.randrange(4_000):04}", "battery": chance.randrange(5, 100)},
        "route": route,
        "fare": {"cents": 100 + 19 * len(route), "currency": "SEK"},
        "parkedWell": chance.random() < 0.9,
        "rating": chance.choice((None, None, 3, 4, 5)),
        **sometimes(chance, 0.05, comment="The brake squeaks, and the bell is gone."),
    }
