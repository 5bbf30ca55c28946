"""A freight forwarder's shipments: wide and nested, with ids and positions in nearly every object."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import NAMES, identifier, iso_time, sometimes

SUBJECTS = 200_000


def record(number, chance):
    def code(letters, count):
        return f"{letters}-{chance.randrange(count):06}"

    return {
        "shipment_id": identifier(chance),
        "booking_id": code("BK", 10**6),
        "tracking_id": f"TR{chance.randrange(10**12):012}",
        "updated_at": iso_time(number, chance, 3),
        "stage": chance.choice(("booked", "collected", "in_transit", "cleared", "delivered")),
        "shipper": _party(chance, f"C{SUBJECT}"),
        "consignee": _party(chance, code("C", SUBJECTS)),
        "notified": _party(chance, code("C", SUBJECTS)),
        "payer": {"account_id": code("AC", 50_000), "contract_id": code("CT", 80_000), "terms": "net30"},
        "pickup": _stop(chance),
        "border": _stop(chance),
        "hub": _stop(chance),
        "delivery": _stop(chance),
        "carrier": {
            "carrier_id": code("CA", 300),
            "driver_id": code("DR", 20_000),
            "vehicle_id": code("VE", 15_000),
            "trailer_id": code("TL", 25_000),
            "tracker": {
                "device_id": code("GT", 15_000),
                **_position(chance),
                "celsius": chance.randint(2, 8),
            },
        },
        "cargo": {
            "container_id": code("CN", 10**5),
            "seal_id": code("SL", 10**6),
            "kilograms": round(chance.uniform(5, 24_000), 1),
            "pallets": chance.randint(1, 33),
            "hazardous": chance.random() < 0.04,
        },
        "invoice": {"invoice_id": code("IN", 10**6), "cents": chance.randrange(10**6), "currency": "EUR"},
        **sometimes(chance, 0.4, customs={"declaration_id": code("DE", 10**6), "broker_id": code("BR", 900)}),
    }


def _party(chance, customer):
    return {
        "customer_id": customer,
        "contact_id": f"P-{chance.randrange(10**6):06}",
        "contact_name": chance.choice(NAMES),
        "email": f"dock{chance.randrange(10**4)}@example.org",
        "country": chance.choice(("NL", "DE", "PL", "FR")),
    }


def _stop(chance):
    return {
        "site_id": f"ST-{chance.randrange(9_000):04}",
        "agent_id": f"AG-{chance.randrange(30_000):05}",
        **_position(chance),
        "wait_minutes": chance.randrange(180),
    }


def _position(chance):
    return {"lat": round(chance.uniform(44, 54), 5), "lon": round(chance.uniform(-1, 21), 5)}
