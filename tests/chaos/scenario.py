"""What a run is made of. Each field is an option of `python -m tests.chaos`."""

from dataclasses import dataclass, field


def _option(default, meaning, **parsing):
    return field(default=default, metadata={"help": meaning, **parsing})


@dataclass(frozen=True)
class Scenario:
    seed: int = _option(1, "decides the faults, their targets and their lengths")
    overlap: int = _option(4, "how many faults come together, before the workers must catch up")
    brokers: int = _option(3, "in each cluster")
    second_cluster: bool = _option(False, "write to another cluster than the input's")
    workers: int = _option(1, "the `--workers` of each command")
    network: bool = _option(False, "cut, black-hole and delay the connections to the brokers")
    explode: bool = _option(False, "make several records of one")
    lookup: bool = _option(False, "ask an HTTP API, over connections that fail too")
    encryption: bool = _option(False, "encrypt a field, under keys that are made all through the run")
    computed: bool = _option(False, "route to computed topics, which the workers create")
    wait: bool = _option(False, "look up rows in a topic, and wait for those that come late")
    purge: bool = _option(False, "request erasures, and purge while the faults go on")
    state: str = _option(
        "",
        "add dedupe, previous and aggregate, with a state for each partition or one for all",
        choices=["keyed", "unkeyed"],
        nargs="?",
        const="keyed",
    )
    guarantee: str = _option("exactly-once", "at-least-once shows that the checker finds repeats")
