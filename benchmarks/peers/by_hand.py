"""Jobs on a dictionary, as one would write them knowing just where each field lies. None drops the record."""

import hmac
from decimal import ROUND_HALF_UP, Decimal
from os import environ

SECRET = environ["TAILRACE_HASH_SECRET"].encode()
HUNDREDTH = Decimal("0.01")


def pseudonym(*texts):
    message = b"".join(b"%d:%b," % (len(data), data) for data in map(str.encode, texts))
    return hmac.digest(SECRET, message, "sha256")[:16].hex()


def uplinks(event):
    device, message = event["end_device_ids"], event["uplink_message"]
    if device["application_ids"]["application_id"] == "lab":
        return None
    del event["correlation_ids"], device["dev_addr"], message["frm_payload"]
    for reception in message["rx_metadata"]:
        del reception["gateway_ids"], reception["uplink_token"]
        if location := reception["location"]:
            for name in ("latitude", "longitude"):
                location[name] = float(Decimal(repr(location[name])).quantize(HUNDREDTH, ROUND_HALF_UP))
    event["device"] = pseudonym(device.pop("device_id"), device.pop("dev_eui"))
    return event


def changes(event):
    if event["op"] == "r":
        return None
    for row in filter(None, (event["before"], event["after"])):
        del row["full_name"], row["ssn"]
        row["email"] = pseudonym(row["email"])
    if after := event["after"]:
        after["country"] = after["country"].upper()
    return event
