"""Readings of flow meters: flat, of one shape, about 330 bytes. The job deletes one in twenty."""

SUBJECTS = 1


def record(number, chance):
    operator = number % 977
    return {
        "timestamp": 1586380104915 + number,
        "sensorId": f"flowrate{number % 500:03d}",
        "mass_flow": round(chance.uniform(0.01, 10), 4),
        "temperature": round(chance.uniform(20, 90), 2),
        "pressure": round(chance.uniform(900, 1100), 2),
        "status": "test rig" if number % 20 == 7 else "ok",
        "unit": "kg/s",
        "operator_name": f"Operator {operator}",
        "operator_email": f"op{operator}@example.org",
        "debug_seq": number,
        "site": {"id": number % 40, "city": "Lyon", "zip_code": "69001", "lat": 45.764, "lon": 4.8357},
        "tags": ["line-2", "calibrated"],
    }
