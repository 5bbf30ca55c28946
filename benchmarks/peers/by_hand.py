"""The benchmark's job on a dictionary, as one would write it knowing just where each field lies."""

from hashlib import md5


def is_wanted(event):
    return "test" not in event["status"]


def reshaped(event):
    for name in ("operator_name", "operator_email", "debug_seq"):
        event.pop(name, None)
    del event["site"]["zip_code"]
    for check in event.get("checks", ()):
        del check["debug_ms"]
    event["pressure"] *= 100
    event["unit"] = event["unit"].upper()
    event["combined"] = md5(f"{event.pop('mass_flow')}{event.pop('temperature')}".encode()).hexdigest()
    return event
