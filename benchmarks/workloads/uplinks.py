"""LoRaWAN uplinks, about 1,300 bytes. Up to five gateways hear each, and many fields are optional."""

from benchmarks.workloads import SUBJECT
from benchmarks.workloads.made_up import iso_time, opaque, sometimes

SUBJECTS = 200_000


def record(number, chance):
    device = {
        "device_id": f"meter-{SUBJECT}",
        "application_ids": {"application_id": "lab" if number % 20 == 7 else "water"},
        "dev_eui": f"0004A30B0{SUBJECT}",
        "dev_addr": chance.randbytes(4).hex().upper(),
    }
    reading = {"temperature": chance.randrange(-500, 3500) / 100}
    reading |= sometimes(chance, 0.7, humidity=chance.randrange(100), battery=3.3, leak=False)
    radio = {"bandwidth": 125_000, "spreading_factor": chance.randint(7, 12)}
    return {
        "end_device_ids": device,
        "correlation_ids": ["gs:uplink:" + chance.randbytes(13).hex().upper()],
        "received_at": iso_time(number, chance, 9),
        "uplink_message": {
            "f_port": 1,
            **sometimes(chance, 0.95, f_cnt=chance.randrange(2**16)),
            "frm_payload": opaque(chance, 12),
            "decoded_payload": reading,
            "rx_metadata": [_reception(number, chance) for _ in range(chance.choice((1, 1, 2, 2, 3, 5)))],
            "settings": {"data_rate": {"lora": radio}, "frequency": "867500000"},
            "consumed_airtime": "0.056576s",
        },
    }


def _reception(number, chance):
    location = {
        "latitude": chance.randrange(43_000_000, 51_000_000) / 1e6,
        "longitude": chance.randrange(1_000_000, 9_000_000) / 1e6,
        **sometimes(chance, 0.6, altitude=chance.randrange(500)),
        "source": "SOURCE_REGISTRY",
    }
    noise, channel = chance.randrange(-150, 120) / 10, chance.randint(1, 7)
    return {
        "gateway_ids": {
            "gateway_id": f"gw-{chance.randrange(1000)}",
            "eui": chance.randbytes(8).hex().upper(),
        },
        **sometimes(chance, 0.7, time=iso_time(number, chance, 6)),
        "timestamp": chance.randrange(2**32),
        "rssi": chance.randint(-120, -40),
        **sometimes(chance, 0.8, snr=noise, location=location, channel_index=channel),
        "uplink_token": opaque(chance, 45),
        "received_at": iso_time(number, chance, 9),
    }
