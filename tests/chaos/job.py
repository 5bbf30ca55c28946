"""The pipeline that runs under faults, its input, and what it must write, worked out without Tailrace."""

import hmac
import json
from functools import cache

from aiohttp import web

from tests.servers.workers import SECRET

OUTPUTS = ("all", "large", "latest", "letters")
KEYS = 997
SITES = 20
PEOPLE = 199
LOT = 1_000  # So many records in a row share a row of the topic `lots`.
ERA = 330_000  # After so many records, two more computed topics are needed.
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
    if scenario.wait:
        # A wait counts from the record's timestamp, which is a day ago under `--state`.
        source = {"topic": topics["lots"], "wait": "7d"}
        steps.append({"lookup": source | {"match": f"n div {LOT}", "into": "lot", "fields": ["label"]}})
    return workers.pipeline(
        topics["input"],
        {"topic": topics["all"], "key": {"expression": "pseudonym(_kafka.key)"}, "headers": "drop"},
        {"topic": topics["large"], "when": "1000 / size < 1.25"},
        {"topic": topics["latest"], "compacted": True, "key": {"expression": "_kafka.key"}},
        *([_computed_output(topics)] if scenario.computed else []),
        *([_people_output(topics)] if scenario.purge else []),
        *more_outputs,
        steps=steps,
        key="keep",
        headers="keep",
        dead_letter={"topic": topics["letters"]},
        **({"state": {"topic": topics["state"]}} if scenario.state else {}),
    )


def _computed_output(topics):
    """It takes one record in five. A few of them compute a name that does not match, and so fail."""
    prefix, side = f"{topics['all']}.era", "if(n % 1009 = 5, 'x', string(n % 2))"
    name = {"expression": f"concat('{prefix}', n div {ERA}, '-', {side})", "matches": rf"{prefix}\d+-\d"}
    return {"topic": name, "when": "n % 5 = 0"}


def computed_topics(topics, existing):
    """The computed topics among the existing ones, by the names that `expected` gives them."""
    prefix = f"{topics['all']}."
    return {name.removeprefix(prefix): name for name in existing if name.startswith(prefix)}


def _people_output(topics):
    """The rule is this output's own, so that a purge reads a small share of the records and can run often."""
    steps = [
        {"delete_record": {"field": "person", "values_from": {"topic": topics["erasures"]}}},
        {"field_remover": {"remove": {"names": ["size", "user", "email", "before", "site", "lot"]}}},
        {"field_encryptor": {"fields": ["phone"], "subject": "person", "keys": topics["people_keys"]}},
    ]
    return {"topic": topics["people"], "when": "_kafka.key LIKE 'person%'", "compacted": True, "steps": steps}


def person(number):
    return b"person%03d" % number


def row(lot):
    return b"%d" % lot, f'{{"label":"lot{lot}","code":"{CANARY}"}}'.encode()


def event(number, scenario):
    """One in 50 is deleted. One in 1,000 fails in one branch alone, and as many are not JSON."""
    status = "closed" if number % 50 == 7 else "open"
    value = f'{{"n":{number},"size":{number * 7 % 1000},"pin":"{CANARY}","status":"{status}"'
    if scenario.explode:
        value += ',"parts":' + ("[1]", "[1,2,3]", "[]", "[1]", "[1,2]", "[]", "[1]")[number % 7]
    if scenario.encryption:
        # A subject's records lie in all partitions, so several workers make a key for it at once.
        value += f',"user":{number // 300},"email":"{CANARY}{number}"'
    key = b"k%d" % (number % KEYS)
    if scenario.purge and number % 23 == 11:
        # A person keeps taking new keys, so only a purge can erase the earlier ones.
        subject = person(number // 23 % PEOPLE)
        key = b"%b.%d" % (subject, number // 16_000)
        value += f',"person":"{subject.decode()}","phone":"tel{number}"'
    return key, (value if number % 1000 == 333 else value + "}").encode()


def site(request):
    """The API's answer. Site 3 has no row."""
    number = int(request.path[1:])
    return web.Response(status=404) if number == 3 else {"city": f"city{number}", "code": CANARY}


@cache
def pseudonym(key):
    return hmac.new(SECRET.encode(), b"%d:%b," % (len(key), key), "sha256").hexdigest()[:32].encode()


def expected(message, scenario, from_state=""):
    """The output, key and value of each message that an input message must become, once decrypted."""
    key = message.key()
    is_personal = key.startswith(b"person")
    try:
        record = json.loads(message.value().decode())
        if record["status"] == "closed":
            return [("latest", key, None)] + [("people", key, None)] * is_personal
        if not (parts := record.get("parts", [None])):
            return []
        is_large = 1000 / record["size"] < 1.25
    except (ValueError, ZeroDivisionError):
        return _failed(message)
    n = record["n"]
    is_routed = scenario.computed and n % 5 == 0
    if is_routed and n % 1009 == 5:
        return _failed(message)
    personal = f',"person":"{record["person"]}","phone":"{record["phone"]}"' if is_personal else ""
    tail = f',"user":{record["user"]},"email":"{record["email"]}"' if scenario.encryption else ""
    tail += personal + from_state
    if scenario.lookup and n % SITES != 3:
        tail += f',"site":{{"city":"city{n % SITES}"}}'
    if scenario.wait:
        tail += f',"lot":{{"label":"lot{n // LOT}"}}'
    results = []
    for part in parts:
        element = f',"parts":{part}' if part else ""
        value = f'{{"n":{n},"size":{record["size"]}{element}{tail}}}'.encode()
        results += ("all", pseudonym(key), value), ("latest", key, value)
        if is_large:
            results.append(("large", key, value))
        if is_routed:
            results.append((f"era{n // ERA}-{n % 2}", key, value))
        if is_personal:
            results.append(("people", key, f'{{"n":{n}{element}{personal}}}'.encode()))
    return results


def _failed(message):
    return [("letters", b"%d" % message.partition(), b"%d" % message.offset())]


def letter(message):
    """The partition and the offset that a dead letter names."""
    report = json.loads(message.value())
    return b"%d" % report["partition"], b"%d" % report["offset"]
