"""The pipeline that runs under faults, its input, and what it must write, worked out without Tailrace."""

import hmac
import json
from functools import cache

from tests.servers.workers import SECRET

OUTPUTS = ("all", "large", "latest", "letters")
KEYS = 997


def pipeline(workers, topics):
    return workers.pipeline(
        topics["input"],
        {"topic": topics["all"], "key": {"expression": "pseudonym(_kafka.key)"}, "headers": "drop"},
        {"topic": topics["large"], "when": "1000 / size < 2"},
        {"topic": topics["latest"], "compacted": True},
        steps=[
            {"delete_record": {"field": "status", "value": "closed"}},
            {"field_remover": {"remove": {"names": ["pin", "status"]}}},
        ],
        key="keep",
        headers="keep",
        dead_letter={"topic": topics["letters"]},
    )


def event(number):
    """One in 50 is deleted. One in 1,000 fails in one branch alone, and as many are not JSON."""
    status = "closed" if number % 50 == 7 else "open"
    value = f'{{"n":{number},"size":{number * 7 % 1000},"pin":"p{number % 97}","status":"{status}"}}'
    return f"k{number % KEYS}".encode(), value[: -1 if number % 1000 == 333 else None].encode()


@cache
def _pseudonym(key):
    return hmac.new(SECRET.encode(), b"%d:%b," % (len(key), key), "sha256").hexdigest()[:32].encode()


def expected(message):
    """The output, key and value of each message that an input message must become."""
    key = message.key()
    try:
        record = json.loads(message.value())
        if record["status"] == "closed":
            return [("latest", key, None)]
        is_large = 1000 / record["size"] < 2
    except (ValueError, ZeroDivisionError):
        return [("letters", b"%d" % message.partition(), b"%d" % message.offset())]
    value = b'{"n":%d,"size":%d}' % (record["n"], record["size"])
    return [("all", _pseudonym(key), value), ("latest", key, value), *[("large", key, value)] * is_large]


def observed(output, message):
    if output != "letters":
        return message.key(), message.value()
    letter = json.loads(message.value())
    return b"%d" % letter["partition"], b"%d" % letter["offset"]
