"""Runs the function of by_hand.py that its argument names on Quix Streams, exactly once."""

import sys
from os import environ
from tempfile import gettempdir

import by_hand
from quixstreams import Application
from quixstreams.models import Serializer


class HashedKey(Serializer):
    """`to_topic` can make a new key only from the value."""

    def __call__(self, value, ctx):
        return by_hand.pseudonym(value.decode()).encode()


app = Application(
    environ["TAILRACE_BOOTSTRAP_SERVERS"],
    consumer_group=environ["GROUP"],
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1,
    state_dir=f"{gettempdir()}/quix",  # It makes this folder even for a job without state.
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    producer_extra_config={"compression.type": "lz4", "linger.ms": 20},
)
name, *options = sys.argv[1:]
target = app.topic(environ["TARGET"], key_serializer=HashedKey() if "--hash-keys" in options else "bytes")
app.dataframe(app.topic(environ["SOURCE"])).apply(getattr(by_hand, name)).filter(bool).to_topic(target)
app.run()
