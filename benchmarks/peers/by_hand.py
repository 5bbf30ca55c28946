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


def clicks(event):
    if event["channel"] == "bot":
        return None
    if user := event["userId"]:
        event["userId"] = pseudonym(user)
    event["properties"].pop("email", None)
    context = event["context"]
    context.pop("traits", None)
    del context["userAgent"]
    context["ip"] = context["ip"].rpartition(".")[0] + ".0"
    return event


def payments(event):
    if event["mode"] == "sandbox":
        return None
    card, payer = event["card"], event["payer"]
    del card["holder"], card["expiry"]
    card["number"] = "****" + card["number"][-4:]
    payer["account"] = pseudonym(payer["account"])
    payer["domain"] = payer.pop("email").split("@")[1]
    return event


def payments_drafted(event):
    merchant = event["merchant"]
    event["id"] = pseudonym(event["id"])
    event["card"] = {"brand": event["card"]["brand"]}
    event["payer"] = {"account": pseudonym(event["payer"]["account"])}
    event["merchant"] = {"id": pseudonym(str(merchant["id"])), "mcc": pseudonym(merchant["mcc"])}
    event["risk"] = {"score": event["risk"]["score"]}
    return event
