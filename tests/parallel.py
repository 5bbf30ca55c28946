"""What `pytest -n 6` needs: one broker and one registry for all its processes, and the longest tests first.

Without `-n` this does nothing, and a server starts when a test first asks for it.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from tests.servers.kafka import ADDRESS_VARIABLE, any_kafka
from tests.servers.registry import URL_VARIABLE, any_registry

SHARED_SERVERS = {ADDRESS_VARIABLE: any_kafka, URL_VARIABLE: any_registry}


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Runs before the other processes start, so they inherit the addresses."""
    if not session.config.getoption("numprocesses"):
        return
    running = ExitStack()
    session.config.add_cleanup(running.close)

    def start(variable):
        # A server that is not installed is reported by each test that needs it.
        with suppress(pytest.skip.Exception, pytest.fail.Exception):
            os.environ[variable] = running.enter_context(SHARED_SERVERS[variable]())

    with ThreadPoolExecutor() as threads:
        list(threads.map(start, SHARED_SERVERS))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not hasattr(config, "workerinput"):
        return
    for item in filter(_has_module_fixture, items):
        # In one process, so that the fixture is set up once.
        item.add_marker(pytest.mark.xdist_group(item.module.__name__))
    items.sort(key=_likely_duration, reverse=True)


def _has_module_fixture(item):
    definitions = item._fixtureinfo.name2fixturedefs.values()
    return any(each[-1].scope == "module" for each in definitions)


def _likely_duration(item):
    """A module's fixture is mostly a server of its own. Tests on the shared broker come next."""
    return bool(item.get_closest_marker("slow")), _has_module_fixture(item), "kafka" in item.fixturenames
