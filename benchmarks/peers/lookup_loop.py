"""The job on clicks as a transactional loop that asks PostgreSQL or Valkey once for each record."""

from os import environ

import msgspec
import psycopg
import redis
from bare_loop import main
from by_hand import pseudonym

URL = environ["TAILRACE_CONNECTIONS__DB"]

if URL.startswith("redis"):
    client = redis.Redis.from_url(URL)

    def customer(key):
        return msgspec.json.decode(client.get(f"customer:{key}"))

else:
    cursor = psycopg.connect(URL, autocommit=True).cursor(row_factory=psycopg.rows.dict_row)

    def customer(key):
        return cursor.execute("SELECT tier, country FROM customers WHERE id = %s", [key]).fetchone()


def job(data):
    event = msgspec.json.decode(data)
    if event["channel"] == "bot":
        return None
    if (user := event["userId"]) is not None:
        event["customer"], event["userId"] = customer(user), pseudonym(user)
    context = event["context"]
    context.pop("traits", None)
    del context["userAgent"]
    event["properties"].pop("email", None)
    context["ip"] = context["ip"].rpartition(".")[0] + ".0"
    return msgspec.json.encode(event)


main(job)
