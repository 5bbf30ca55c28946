"""The benchmark's job for Quix Streams."""

import tempfile
from os import environ

from by_hand import is_wanted, reshaped
from quixstreams import Application

with tempfile.TemporaryDirectory() as state:
    application = Application(
        environ["SERVERS"],
        consumer_group=environ["GROUP"],
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.1,
        state_dir=state,
        loglevel="WARNING",
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"compression.type": "lz4", "linger.ms": 20, "retry.backoff.ms": 10},
    )
    events = application.dataframe(application.topic(environ["SOURCE"]))
    events.filter(is_wanted).apply(reshaped).to_topic(application.topic(environ["TARGET"]))
    application.run()
