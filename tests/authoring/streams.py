"""Made-up streams for `init`. Each marks the values that must not leave, and those that must."""

import random

PEOPLE = ["Ana Silva", "Zoë Müller", "李娜", "Dupont", "O'Neil", "jdoe", "Иван Петров"]


class Stream:
    def __init__(self, make, count=300):
        self.chance = random.Random(5)
        self.secrets, self.measurements, self.records = set(), [], []
        for number in range(count):
            self.measurements.append([])
            self.records.append(make(number, self.chance, self._secret, self._measured))

    def _secret(self, value):
        self.secrets.add(value)
        return value

    def _measured(self, value):
        self.measurements[-1].append(value)
        return value


def mac(chance):
    return ":".join(f"{byte:02x}" for byte in chance.randbytes(6))


def fleet(n, r, secret, measured):
    """camelCase, with GeoJSON."""

    def point():
        return [secret(round(r.uniform(2.01, 2.09), 6)), secret(round(r.uniform(48.81, 48.89), 6))]

    return {
        "vehicleVIN": secret(f"WVWZZZ1JZ3W{386000 + n % 40}"),
        "modemIMEI": secret(490154203237518 + n % 40),
        "licensePlate": secret(f"B-XY {1000 + n % 40}"),
        "driverName": secret(r.choice(PEOPLE)),
        "driver": secret(r.choice(PEOPLE)),
        "recordedAt": measured(f"2026-03-01T10:{n % 60:02}:00Z"),
        "speedKmh": measured(round(r.uniform(0, 130), 1)),
        "odometerMeters": measured(120_000_000 + n * 17),
        "engineState": measured(r.choice(["RUNNING", "IDLE"])),
        "tyrePressures": [measured(round(r.uniform(2, 3), 2)) for _ in range(4)],
        "accel": {axis: measured(r.gauss(0, 1)) for axis in "xyz"},
        "geometry": {"type": "Point", "coordinates": [*point(), 35.0]},
        "trip": {"type": "LineString", "coordinates": [point() for _ in range(3)]},
        "lastStop": secret("{1},{0}".format(*point())),
        "stop": dict(zip("xy", point(), strict=True)),
        "next": [secret(round(r.uniform(-73.99, -73.91), 3)), secret(round(r.uniform(40.71, 40.79), 3))],
        "mag_x": measured(round(r.uniform(-60, 60), 5)),
        "sensor_1": measured(r.randrange(90)),
        "valve": {"position": measured(round(r.uniform(0, 100), 4))},
        "remark": secret(f"Picked up {r.choice(PEOPLE)} at the side door"),
    }


def meters(n, r, secret, measured):
    """German and French, with compound words and numbers as text."""
    return {
        "Zählernummer": secret(f"1ESY11600{n % 50:05}"),
        "kundennummer": secret(700_100 + n % 50),
        "Seriennummer": secret(f"SN{n % 50:06}"),
        "Nachname": secret(r.choice(PEOPLE)),
        "ansprechpartner": secret(r.choice(PEOPLE)),
        "Anschrift": {"Straße": secret("Lindenallee"), "nr": secret(9000 + n % 50), "PLZ": secret(f"{10115 + n % 9}")},
        "courriel": secret(f"k{n % 50}@example.org"),
        "rückruf": secret(f"+49 30 1234{n % 50:04}"),
        "geboren": secret(f"19{50 + n % 40}-04-12"),
        "standort": {"breite": secret(round(r.uniform(52.41, 52.49), 4)), "länge": secret(round(r.uniform(13.31, 13.39), 4))},
        "zählerstand": measured(123_456_789 + n),
        "spannung": measured(f"{r.uniform(220, 240):.1f}"),
        "débit": measured(round(r.uniform(0, 9), 3)),
        "vorlauf": measured(r.randrange(30, 70) + 0.5),
        "zeitstempel": measured(1_772_000_000 + n),
        "einheit": measured("kWh"),
    }  # fmt: skip


def wards(n, r, secret, measured):
    """Objects that are keyed by ids, email addresses and user names."""
    patients = [secret(f"P-{each}") for each in r.sample(range(10_000, 10_400), 3)]
    return {
        "ts": measured(1_772_000_000_000 + n),
        "beds": {each: {"angle": measured(r.randrange(50, 120)), "load": measured(round(r.uniform(90, 99), 1)), "pulse": secret(r.randrange(50, 120) + 0.25), "nurse": secret(r.choice(PEOPLE))} for each in patients},
        "acks": {secret(f"staff{r.randrange(30)}@example.org"): r.random() < 0.5},
        "shifts": {secret(r.choice(["mgarcia", "tokafor", "lindqvist", "bpatel", "yamada"])): measured(r.randrange(9) + 0.5)},
        "monitors": {secret(f"aa:bb:cc:00:00:0{each}"): {"rssi": measured(-r.randrange(40, 90))} for each in range(3)},
        "users": {secret(each): {"steps": measured(r.randrange(900))} for each in ("alice", "bobby")},
        "presence": {secret(each): {"inside": True} for each in ("Amira", "Bo Li")},
        "labels": {"level": measured(3), f"owner-{secret(r.choice(['kholland', 'irma', 'cchapman', 'eishikawa', 'vdberg']))}": 1},
        "bp": secret(f"{r.randrange(100, 140)}/80"),
        "ratio": measured(f"{r.randrange(100, 140)}/60"),
        "air": {"pm25": measured(r.randrange(60)), "pm10": measured(r.randrange(60)), "co2": measured(r.randrange(400, 900))},
        "rooms": {each: {"temp": measured(round(r.uniform(18, 24), 1))} for each in ("innen", "aussen")},
    }  # fmt: skip


def terse(n, r, secret, measured):
    """Names that say nothing, so that only the forms can tell."""
    who = secret(r.choice(PEOPLE[:4]))
    device = secret(f"th-{n % 4}{n % 4}7")
    return {
        "a": secret(mac(r)),
        "b": secret(356938035643809 + n % 7),
        "c": who,
        "d": device,
        "e": secret(f"2001:db8::{n + 1:x}"),
        "p": secret(round(r.uniform(35.61, 35.69), 6)),
        "q": secret(round(r.uniform(139.71, 139.79), 6)),
        "r": [secret(round(r.uniform(-33.89, -33.81), 5)), secret(round(r.uniform(151.21, 151.29), 5))],
        "s": secret(f"POINT({r.uniform(4, 5):.5f} {r.uniform(50, 51):.5f})"),
        "t": measured(1_772_000_000_000_000 + n),
        "u": secret(f"{r.getrandbits(128):032x}"),
        "v": measured(r.uniform(-40, 120)),
        "w": secret(7_000 + r.randrange(1000)),
        "k": measured(r.choice(["open", "closed"])),
        "type": f"of {who}",
        "topic": f"plant/{device}/up",
        "senml": [{"n": measured("temperature"), "v": measured(round(r.uniform(0, 30), 2))}],
    }


def shop(n, r, secret, measured):
    """Spanish, Russian and Chinese, with names that are hard to write in YAML."""
    return {
        "cliente": {"nombre": secret(r.choice(PEOPLE)), "teléfono": secret(612_345_000 + n), "dirección": secret(f"Calle Mayor {n}")},
        "tarjeta": secret("4111 1111 1111 1111"),
        "cuenta": secret("DE89370400440532013000"),
        "ubicación": {"latitud": secret(f"{r.uniform(40.41, 40.49):.5f}"), "longitud": secret(f"{r.uniform(-3.79, -3.71):.5f}")},
        "водитель": secret(r.choice(PEOPLE)),
        "设备编号": secret(88_000 + n % 20),
        "温度": measured(round(r.uniform(2, 8), 1)),
        "importe": measured(round(r.uniform(1, 500), 2)),
        "fw.version": measured("2.1.0.7"),
        "fw": {"version": measured("3.4")},
        "Total (EUR), net: #1": measured(n),
        "${x}": measured(n % 7 + 0.5),
        "null": measured(n % 5 + 0.5),
        "2x": measured(n % 3 + 0.5),
        "Peso": secret(r.choice(PEOPLE)),
        "peso": measured(round(r.uniform(1, 9), 2)),
        "extra": r.choice([None, secret("Ana Silva"), {"count": 3}]),
        "body": secret(f'{{"pin":"{7000 + n}"}}'),
    }  # fmt: skip


STREAMS = [fleet, meters, wards, terse, shop]
