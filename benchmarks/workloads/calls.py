"""A mobile network's call records: flat, with short upper-case names and many numbers."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import START, sometimes

SUBJECTS = 2_000_000


def record(number, chance):
    seconds = int(chance.expovariate(1 / 140))
    return {
        "RECORD_ID": 7_000_000_000 + number,
        "RECORD_TYPE": chance.choice(("MOC", "MTC", "SMS_MO", "SMS_MT", "GPRS")),
        "SUBSCRIBER_ID": f"S{SUBJECT}",
        "IMSI": f"00101000{SUBJECT}",
        "IMEI": f"35{chance.randrange(10**13):013}",
        "CALLING_NUMBER": f"+1202555{chance.randrange(100, 200):04}",
        "CALLED_NUMBER": f"+1415555{chance.randrange(100, 200):04}",
        "START_TIME": (START + number) * 1000,
        "DURATION": seconds,
        "CELL_ID": chance.randrange(40_000),
        "CELL_LAT": round(chance.uniform(43, 49), 5),
        "CELL_LON": round(chance.uniform(0, 7), 5),
        "RAT": chance.choice(("LTE", "NR", "UMTS")),
        "ROAMING": chance.random() < 0.06,
        "BYTES_UP": chance.randrange(10**6),
        "BYTES_DOWN": chance.randrange(10**8),
        "CHARGE": round(seconds * 0.0021, 4),
        "TARIFF": chance.choice(("prepaid", "flat", "business")),
        "CAUSE": chance.choices((16, 17, 19, 31), (85, 6, 6, 3))[0],
        **sometimes(chance, 0.2, FORWARDED=True, HANDOVERS=chance.randrange(1, 6)),
    }
