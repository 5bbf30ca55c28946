import json
import urllib.parse
import urllib.request
from contextlib import suppress

import pytest
from ruamel.yaml import YAML

from tests.deploy.tools import ROOT, program, run
from tests.servers.api import api
from tests.servers.java import Server, free_port

FILES = ROOT / "deploy" / "helm" / "files"
VARIABLES = {"$namespace": ".*", "$job": "tailrace", "$__rate_interval": "10s", "$__range": "1m"}


def test_the_alerts_fire_when_they_should_and_each_is_in_the_runbook():
    run(program("promtool"), "test", "rules", ROOT / "deploy" / "alerts.test.yaml")
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    for rule in YAML(typ="safe").load(FILES / "alerts.yaml")["groups"][0]["rules"]:
        assert rule["alert"] in runbook


def test_the_compose_file_is_valid():
    services = run(
        program("docker-compose"), "--file", ROOT / "deploy" / "compose.yaml", "config", "--services"
    )
    assert set(services.split()) >= {"kafka", "registry", "worker", "prometheus", "grafana"}


@pytest.fixture
def stock():
    with api(lambda request: {"left": 3}) as server:
        yield server


def test_every_query_of_the_dashboard_returns_data(kafka, workers, stock, tmp_path):
    source, target, letters = (kafka.topic() for _ in range(3))
    (tmp_path / "sites.csv").write_text("id\n1\n")
    steps = [
        {"lookup": {"file": "sites.csv", "by": "id", "match": "n", "into": "site"}},
        {
            "lookup": {
                "connection": "stock",
                "path": "/{key}",
                "match": "n",
                "into": "item",
                "cache_seconds": 1,
            }
        },
        {"field_renamer": {"a": "b"}},
    ]
    worker = workers.start(
        "run",
        workers.pipeline(source, target, steps=steps, dead_letter={"topic": letters}),
        connections__stock=stock.url,
    ).ready()
    scraping = {
        "job_name": "tailrace",
        "static_configs": [{"targets": [f"127.0.0.1:{worker.logs('serving')[0]['port']}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [scraping]})
    )
    port = free_port()
    prometheus = Server(
        [
            program("prometheus"),
            f"--web.listen-address=127.0.0.1:{port}",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ],
        port,
        tmp_path / "log",
    )
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    unanswered = {target["expr"] for panel in panels for target in panel.get("targets", ())}
    assert len(unanswered) > 20

    def has_data(query):
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with (
            suppress(OSError),
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer,
        ):
            return any(each["value"][1] != "NaN" for each in json.load(answer)["data"]["result"])

    def all_have_data():
        kafka.write(source, [b'{"n":1}', b'{"n":2}', b"bad"])
        unanswered.difference_update([*filter(has_data, unanswered)])
        return not unanswered

    try:
        prometheus.start()
        with suppress(AssertionError):
            worker.until(all_have_data, seconds=40)
    finally:
        prometheus.kill()
    assert not unanswered
