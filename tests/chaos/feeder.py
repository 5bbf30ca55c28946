"""Writes the input, and the rows that `--wait` looks up."""

import random
import time
from functools import partial
from threading import Timer

from tests.chaos import job, state

LATE_SHARE = 0.2


class Feeder:
    def __init__(self, kafka, topics, scenario):
        self.fed = 0  # The brokers have acknowledged these.
        self.begun = 0  # No record with this number or a higher one has been sent yet.
        self.late_rows = 0
        self._topics, self._scenario, self._chance = topics, scenario, random.Random(scenario.seed)
        self._errors = []
        self._producer = kafka.producer(
            enable_idempotence=True,
            delivery_report_only_error=True,
            linger_ms=20,
            reconnect_backoff_max_ms=500,
        )
        self._produce = partial(
            self._producer.produce, on_delivery=lambda error, _: self._errors.append(error)
        )

    def feed(self, records, seconds):
        """Spreads the records over this long. A late row follows its first record by up to twice that."""
        topic, scenario, produce = self._topics["input"], self._scenario, self._produce
        began, timers = time.monotonic(), []
        for done, number in enumerate(range(self.fed, self.fed + records)):
            if done % 500 == 0:
                time.sleep(max(0, began + seconds * done / records - time.monotonic()))
                while len(self._producer) > 90_000:
                    self._producer.poll(0.05)
            if scenario.wait and number % job.LOT == 0:
                timers += self._send_row(number // job.LOT, 2 * seconds)
            self.begun = number + 1
            if scenario.state:
                key, value, timestamp = state.event(number, scenario)
                produce(topic, value, key, timestamp=timestamp)
            else:
                key, value = job.event(number, scenario)
                produce(topic, value, key)
        for timer in timers:
            timer.join()
        assert self._producer.flush(180) == 0
        assert not any(self._errors)
        self.fed += records

    def _send_row(self, lot, latest):
        """Gives the timer that will send the row, if it is a late one."""
        key, value = job.row(lot)
        if not latest or self._chance.random() > LATE_SHARE:
            self._produce(self._topics["lots"], value, key)
            return []
        self.late_rows += 1
        timer = Timer(self._chance.uniform(0, latest), self._produce, (self._topics["lots"], value, key))
        timer.start()
        return [timer]
