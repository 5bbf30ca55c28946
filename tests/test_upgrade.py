"""From the release before this one, whose code and pipelines come out of the repository's history."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from tests.cli.conftest import tailrace
from tests.examples import catalog
from tests.examples.trial import Trial
from tests.offline import ROOT
from tests.servers.client import eventually

__all__ = ["tailrace"]

PREVIOUS_RELEASE = "13f04247b82a0d7738183e6301b74de97056dcdb"  # 0.2.0
NEW_METRIC = "tailrace_audit_findings"  # Tells this release's workers from that one's.

pytestmark = pytest.mark.slow


@pytest.fixture
def previous(tmp_path):
    """A folder with that release's `worker` and `pipelines`."""
    archive = subprocess.run(
        ["git", "archive", PREVIOUS_RELEASE, "worker", "pipelines"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("This clone lacks the previous release. Run `git fetch --unshallow`.")
    (folder := tmp_path / "previous").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture
def start_previous(previous, workers):
    def start(*arguments, **settings):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(previous))
            return workers.start(*arguments, compile="never", **settings)

    return start


class Customers:
    """Writes numbered records: of regular customers, of new ones, and of all who have asked to be erased."""

    def __init__(self, kafka):
        self._kafka, self._numbers, self._erased = kafka, count(), []
        self.topic, self.erasures = kafka.topic(partitions=4), kafka.topic(cleanup_policy="compact")
        self.expected = []

    def write(self, ids, erased=()):
        records = [
            {"number": next(self._numbers), "id": id, "name": f"name of {id}"} for id in [*ids, *erased]
        ]
        self._kafka.write(self.topic, [{"key": each["id"], "value": json.dumps(each)} for each in records])
        self.expected += records[: len(ids)]

    def erase(self, id):
        self._kafka.write(self.erasures, [{"key": id, "value": "{}"}])
        self._erased.append(id)

    @contextmanager
    def traffic(self):
        def write():
            while not ended.wait(0.05):
                self.write([*(f"regular-{n}" for n in range(20)), f"new-{len(self.expected)}"], self._erased)

        ended = threading.Event()
        with ThreadPoolExecutor() as threads:
            writing = threads.submit(write)
            try:
                yield
            finally:
                ended.set()
            writing.result()


def test_a_group_is_upgraded_one_worker_at_a_time_under_traffic(kafka, workers, start_previous):
    workers.settings |= {"wrapping_secret": "a-wrapping-secret-for-the-tests"}
    customers, sealed = Customers(kafka), kafka.topic(partitions=4)
    directory, keys = kafka.topic(cleanup_policy="compact"), kafka.topic(cleanup_policy="compact")
    fields = {"fields": ["name"], "keys": keys}
    pipeline = workers.pipeline(
        customers.topic,
        sealed,
        {"topic": directory, "compacted": True},
        steps=[
            {"delete_record": {"field": "id", "values_from": {"topic": customers.erasures}}},
            {"field_encryptor": fields | {"subject": "id"}},
        ],
        key={"expression": "pseudonym(_kafka.key)"},
        headers="drop",
    )
    group, leavers = {}, ["leaves-before", "leaves-meanwhile", "leaves-after"]

    def join(name, start):
        group[name] = start("run", pipeline, instance_id=name, kafka__heartbeat_interval_ms=300).ready()

    def erase_and_work(leaver):
        """Ends when every worker has committed more records. Says which are of this release."""
        customers.erase(leaver)
        for worker in group.values():
            enough = worker.metric("tailrace_records_consumed_total") + 40
            worker.until(lambda w=worker, enough=enough: w.metric("tailrace_records_consumed_total") > enough)
        return [NEW_METRIC in worker.get("/metrics")[1] for worker in group.values()]

    def catch_up():
        eventually(lambda: kafka.committed(pipeline.stem, customers.topic).items() >= written())

    def written():
        return {partition: end for partition, end in kafka.ends(customers.topic).items() if end}.items()

    customers.write(leavers)
    for name in "ab":
        join(name, start_previous)
    catch_up()
    with customers.traffic():
        assert erase_and_work(leavers[0]) == [False, False]
        group["a"].stop()
        join("a", workers.start)
        assert erase_and_work(leavers[1]) == [True, False]
        group["b"].stop()
        join("b", workers.start)
        assert erase_and_work(leavers[2]) == [True, True]
    catch_up()
    for worker in group.values():
        worker.stop()

    assert b"name of" not in b"".join(kafka.values(sealed))
    # Those who decrypt may upgrade later.
    for start in (workers.start, start_previous):
        opened = kafka.topic()
        decrypting = workers.pipeline(sealed, opened, steps=[{"field_decryptor": fields}])
        start("run", decrypting, "--until-caught-up").exits(0)
        assert sorted(kafka.records(opened), key=lambda each: each["number"]) == customers.expected

    # Under another pseudonym, a customer would be listed twice, or stay beside their tombstone.
    latest = {message.key(): message.value() for message in kafka.read(directory)}
    listed = sorted(json.loads(value)["id"] for value in latest.values() if value)
    assert listed == sorted({each["id"] for each in customers.expected} - set(leavers))


def test_the_pipelines_that_it_shipped_run_unchanged(previous, tailrace, kafka, workers, registry_url):
    cases = sorted((previous / "pipelines").glob("*.test.yaml"))
    files = sorted(set((previous / "pipelines").glob("*.yaml")) - set(cases))
    assert len(files) == len(cases) == 8
    tested = tailrace("test", *files)
    assert (tested.status, tested.out.splitlines()[-1]) == (0, "21 passed, 0 failed"), tested

    # tests/examples takes those that are still shipped as they were through the broker.
    for example in {catalog.Example(file.name, file.read_text()) for file in files} - set(catalog.shipped()):
        trial = Trial(example, kafka, workers, registry_url)
        trial.preview(tailrace)
        trial.feed()
        trial.start("--until-caught-up").exits(0)
        trial.verify()
