"""The pipeline that runs under faults, its input, and what it must write, worked out without Tailrace."""

import hmac
import json
from functools import cache

from aiohttp import web

from tests.servers.workers import SECRET

OUTPUTS = ("all", "large", "latest", "letters")
KEYS = 997
SITES = 20
# In every value that is removed or encrypted, in the lookup's rows and token, and in the wrapping secret.
CANARY = "c4n4ry"
WRAPPING_SECRET = f"{CANARY}-wraps-every-key"


def pipeline(workers, topics, scenario, state_steps=(), more_outputs=()):
    steps = [
        {"delete_record": {"field": "status", "value": "closed"}},
        *state_steps,
        {"field_remover": {"remove": {"names": ["pin", "status"]}}},
    ]
    if scenario.explode:
        steps.append({"explode": {"field": "parts"}})
    if scenario.encryption:
        steps.append({"field_encryptor": {"fields": ["email"], "subject": "user", "keys": topics["keys"]}})
    if scenario.lookup:
        source = {"connection": "sites", "path": "/{key}", "cache_seconds": 1, "timeout_seconds": 2}
        steps.append({"lookup": source | {"match": f"n % {SITES}", "into": "site", "fields": ["city"]}})
    return workers.pipeline(
        topics["input"],
        {"topic": topics["all"], "key": {"expression": "pseudonym(_kafka.key)"}, "headers": "drop"},
        {"topic": topics["large"], "when": "1000 / size < 1.25"},
        {"topic": topics["latest"], "compacted": True, "key": {"expression": "_kafka.key"}},
        *more_outputs,
        steps=steps,
        key="keep",
        headers="keep",
        dead_letter={"topic": topics["letters"]},
        **({"state": {"topic": topics["state"]}} if scenario.state else {}),
    )


def event(number, scenario):
    """One in 50 is deleted. One in 1,000 fails in one branch alone, and as many are not JSON."""
    status = "closed" if number % 50 == 7 else "open"
    value = f'{{"n":{number},"size":{number * 7 % 1000},"pin":"{CANARY}","status":"{status}"'
    if scenario.explode:
        value += ',"parts":' + ("[1]", "[1,2,3]", "[]", "[1]", "[1,2]", "[]", "[1]")[number % 7]
    if scenario.encryption:
        # A subject's records lie in all partitions, so several workers make a key for it at once.
        value += f',"user":{number // 300},"email":"{CANARY}{number}"'
    return b"k%d" % (number % KEYS), (value if number % 1000 == 333 else value + "}").encode()


def site(request):
    """The API's answer. Site 3 has no row."""
    number = int(request.path[1:])
    return web.Response(status=404) if number == 3 else {"city": f"city{number}", "code": CANARY}


@cache
def _pseudonym(key):
    return hmac.new(SECRET.encode(), b"%d:%b," % (len(key), key), "sha256").hexdigest()[:32].encode()


def expected(message, scenario, from_state=""):
    """The output, key and value of each message that an input message must become, once decrypted."""
    key = message.key()
    try:
        record = json.loads(message.value().decode())
        if record["status"] == "closed":
            return [("latest", key, None)]
        if not (parts := record.get("parts", [None])):
            return []
        is_large = 1000 / record["size"] < 1.25
    except (ValueError, ZeroDivisionError):
        return [("letters", b"%d" % message.partition(), b"%d" % message.offset())]
    head, tail = f'{{"n":{record["n"]},"size":{record["size"]}', ""
    if scenario.encryption:
        tail += f',"user":{record["user"]},"email":"{record["email"]}"'
    tail += from_state
    if scenario.lookup:
        number = record["n"] % SITES
        tail += "" if number == 3 else f',"site":{{"city":"city{number}"}}'
    results = []
    for part in parts:
        value = (f'{head},"parts":{part}{tail}}}' if part else f"{head}{tail}}}").encode()
        results += ("all", _pseudonym(key), value), ("latest", key, value)
        if is_large:
            results.append(("large", key, value))
    return results


def letter(message):
    """The partition and the offset that a dead letter names."""
    report = json.loads(message.value())
    return b"%d" % report["partition"], b"%d" % report["offset"]
