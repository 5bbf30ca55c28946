"""Chooses faults that may overlap, each with a target of its own."""

import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from tests.chaos.clusters import BROKER_SESSION_SECONDS
from tests.chaos.fleet import TIMEOUT_SECONDS
from tests.servers.client import eventually


class Fault(NamedTuple):
    kind: str
    target: str
    weight: float
    inflict: Callable[[random.Random], None]  # Returns once the fault is over.


def cut(proxies, chance):
    for _ in range(chance.randint(1, 3)):
        for proxy in proxies:
            proxy.cut()
        time.sleep(chance.random() / 2)


def black_hole(proxies, chance):
    with ExitStack() as holes:
        for proxy in proxies:
            holes.enter_context(proxy.black_hole())
        time.sleep(chance.uniform(0.5, TIMEOUT_SECONDS + 2))


def delay(proxies, chance):
    for proxy in proxies:
        proxy.round_trip = chance.choice([0.05, 0.3, 1, TIMEOUT_SECONDS])
    time.sleep(chance.uniform(1, TIMEOUT_SECONDS + 1))
    for proxy in proxies:
        proxy.round_trip = 0


def kill_broker(cluster, chance):
    # With a second broker behind, killing one would test Kafka's durability and not ours.
    eventually(cluster.is_whole, 180)
    broker = chance.choice(cluster.brokers)
    broker.kill()
    # A lone broker that is back before it is fenced drops transaction markers. See docs/guarantees.md.
    time.sleep(chance.uniform(0, 3) if len(cluster.brokers) > 1 else BROKER_SESSION_SECONDS + 1)
    broker.start()


def possible_faults(fleet, clusters, lookup, scenario):
    """`clusters` are by name, and `lookup` is the proxy before the API, if there is one."""
    size = len(fleet.running)
    weights = {"kill": 4, "terminate": 2, "freeze": 3, "kill_member": 5 * (scenario.workers > 1)}
    for number in fleet.running:
        for kind, weight in weights.items():
            yield Fault(kind, f"worker {number}", weight / size, partial(getattr(fleet, kind), number))
    oldest = min(fleet.running)
    if size < 4 - (scenario.workers > 1):
        yield Fault("scale_up", "a new worker", 1, partial(fleet.scale_up, None))
    if size > 2:
        yield Fault("scale_down", f"worker {oldest}", 1.5, partial(fleet.scale_down, oldest))
    for name, cluster in clusters.items():
        yield Fault(f"kill_{name}broker", f"{name}cluster", 0.5, partial(kill_broker, cluster))
        used = sorted({number % len(cluster.routes) for number in fleet.running}) if cluster.routes else []
        for route in used:
            for harm in (cut, black_hole, delay):
                inflict = partial(_on_some, harm, cluster.routes[route])
                yield Fault(harm.__name__, f"{name}route {route}", 3 / len(used), inflict)
    for harm in (cut, black_hole, delay) if lookup else ():
        yield Fault(f"{harm.__name__}_lookup", "the API", 1, partial(harm, [lookup]))


def _on_some(harm, proxies, chance):
    """On the way to one broker, or to all."""
    harm(chance.choice([proxies, [chance.choice(proxies)]]), chance)


def choose(possible, count, chance, seen):
    """Up to `count` faults. Kinds that are not in `seen` come first, so a short run has them all."""
    possible, chosen = [each for each in possible if each.weight], []
    while possible and len(chosen) < count:
        kinds = {*seen, *(each.kind for each in chosen)}
        among = [each for each in possible if each.kind not in kinds] or possible
        chosen += chance.choices(among, [each.weight for each in among])
        possible = [each for each in possible if each.target != chosen[-1].target]
    return chosen
