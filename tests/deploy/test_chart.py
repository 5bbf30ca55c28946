import json
import os
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from tests.deploy.cluster import api_server
from tests.deploy.tools import ROOT, program, run
from tests.servers.client import unique
from tests.servers.workers import SECRET

CHART = ROOT / "deploy" / "helm"
OPTIONAL = {
    name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "dashboard", "keda", "purge")
}


def rendered(**values):
    """The chart's objects, by kind. The ConfigMaps are under their names too."""
    text = run(program("helm"), "template", "sensors", CHART, "--values=-", input=json.dumps(values))
    objects = {}
    for each in filter(None, YAML(typ="safe").load_all(text)):
        objects.setdefault(each["kind"], each)
        if each["kind"] == "ConfigMap":
            objects[each["metadata"]["name"]] = each
    return objects


def pipeline_folder(workers, config_maps, name="pipeline"):
    """What a pod of this StatefulSet would find in a volume, given the ConfigMaps by name."""
    [volume] = [each for each in workers["spec"]["template"]["spec"]["volumes"] if each["name"] == name]
    files = {}
    for source in (each["configMap"] for each in volume["projected"]["sources"]):
        held = config_maps[source["name"]]
        data = held.get("data", {}) | {
            k: b64decode(v).decode() for k, v in held.get("binaryData", {}).items()
        }
        files |= {item["path"]: data[item["key"]] for item in source["items"]}
    return files


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as file:
        yield file


@pytest.fixture
def namespace(kubeconfig):
    """One that warns of whatever breaks the restricted standard, and the flags that choose it."""
    flags = [f"--kubeconfig={kubeconfig}", f"--namespace={(name := unique('test'))}"]
    run(program("kubectl"), *flags, "create", "namespace", name)
    run(program("kubectl"), *flags, "label", "namespace", name, "pod-security.kubernetes.io/warn=restricted")
    return name, flags


def install(flags, **values):
    command = [program("helm"), *flags, "upgrade", "--install", "sensors", CHART, "--values=-"]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def workers_of(flags):
    return json.loads(run(program("kubectl"), *flags, "get", "statefulset/sensors-tailrace", "--output=json"))


def listed(flags, kind):
    items = json.loads(run(program("kubectl"), *flags, "get", kind, "--output=json"))["items"]
    return {each["metadata"]["name"]: each for each in items}


def test_it_lints_with_the_default_values():
    run(program("helm"), "lint", "--strict", CHART)


def test_it_installs_and_upgrades_without_a_warning_and_only_rules_roll_the_pods(namespace):
    _, flags = namespace
    values = {"secrets": ["hash"], "lookupFiles": {"sites.csv": "id\n1\n"}}
    pipeline = (ROOT / "pipelines" / "sensor-anonymization.yaml").read_text()
    generations = []
    for change in (
        {},
        {"lookupFiles": {"sites.csv": "id\n2\n"}},
        {"pipeline": pipeline, "purge": {"enabled": True}},
    ):
        assert install(flags, **values | change) == ""
        generations.append(workers_of(flags)["metadata"]["generation"])
    assert generations == [1, 1, 2]
    # Or the silence above would prove nothing.
    assert "restricted" in install(flags, extraVolumes=[{"name": "host", "hostPath": {"path": "/tmp"}}])


def test_an_old_pod_that_restarts_keeps_its_pipeline_and_gets_the_new_lookup_files(namespace):
    _, flags = namespace
    versions = []
    for text in ("old", "new", "old"):
        install(flags, pipeline=f"name: {text}", files={"a.avsc": text}, lookupFiles={"sites.csv": text})
        versions.append(workers_of(flags))
        folders = [pipeline_folder(each, listed(flags, "configmaps")) for each in (versions[0], versions[-1])]
        assert folders == [
            {"pipeline.yaml": "name: old", "a.avsc": "old", "sites.csv": text},
            {"pipeline.yaml": f"name: {text}", "a.avsc": text, "sites.csv": text},
        ]


def test_a_pod_is_held_to_the_policy_and_finds_its_included_files(tmp_path):
    pipeline = "name: p\ninput: {topic: a}\noutputs: [{topic: b}]\nkey: drop\nheaders: drop\n"
    values = {
        "pipeline": pipeline + "steps: [include: shared/steps.yaml]",
        "files": {"shared/steps.yaml": "- field_remover: {keep: {values: [id]}}"},
    }
    statuses, checksums = [], set()
    for policy in ("allow_list: true", "erase: {topic: erasures}"):
        objects = rendered(**values, policy=policy)
        pod = objects["StatefulSet"]["spec"]["template"]
        for path, text in pipeline_folder(objects["StatefulSet"], objects).items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
        variables = {
            variable["name"]: variable.get("value") for variable in pod["spec"]["containers"][0]["env"]
        }
        file = variables["TAILRACE_POLICY"].replace("/etc/tailrace/pipeline", str(tmp_path))
        command = [
            Path(sys.executable).with_name("tailrace"),
            "check",
            tmp_path / "pipeline.yaml",
            "--policy",
            file,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        statuses.append((done.returncode, "the policy erases" in done.stderr))
        checksums.add(pod["metadata"]["annotations"]["checksum/pipeline"])
    assert statuses == [(0, False), (2, True)] and len(checksums) == 2


def test_a_rollout_waits_until_each_worker_has_been_ready_for_ten_seconds(namespace):
    _, flags = namespace
    install(flags)
    probe = workers_of(flags)["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]
    assert (probe["successThreshold"] - 1) * probe["periodSeconds"] >= 10


def test_a_changed_lookup_file_is_purged_for_once_every_worker_has_it(namespace):
    _, flags = namespace
    jobs = []
    for ids in ("c-1", "c-1", "c-2"):
        install(flags, purge={"enabled": True}, lookupFiles={"erased.txt": ids})
        jobs += listed(flags, "jobs")
    assert jobs[0] == jobs[1] != jobs[2]
    assert workers_of(flags)["metadata"]["generation"] == 2


@pytest.mark.parametrize(
    ("source", "metadata", "topics"),
    [
        ("{topic: a}", {}, ["a"]),
        ("{topic: [a, b]}", {}, ["a", "b"]),
        ("{topic: '${SOURCE}'}", {"topic": "a"}, ["a"]),
        ("{pattern: 'a.+'}", {}, [None]),
    ],
)
def test_keda_is_told_the_input_topics(source, metadata, topics):
    objects = rendered(pipeline=f"name: p\ninput: {source}", keda={"enabled": True, "metadata": metadata})
    assert [each["metadata"].get("topic") for each in objects["ScaledObject"]["spec"]["triggers"]] == topics


@pytest.mark.parametrize(
    ("rest", "scales"),
    [
        ("steps: [{dedupe: {by: _kafka.key}}, {aggregate: {by: {sensor: _kafka.key}}}]", True),
        ("steps: [{dedupe: {by: [_kafka.key, id]}}]\nstate: {partitioned: false}", False),
        ("outputs: [{topic: b, steps: [{previous: {by: id}}]}]", False),
        ("steps: [{aggregate: {every: 1m}}]", False),
    ],
)
def test_keda_scales_state_only_if_each_partition_has_its_own(rest, scales):
    values = {"pipeline": f"name: p\ninput: {{topic: a}}\n{rest}", "keda": {"enabled": True}}
    if scales:
        assert "ScaledObject" in rendered(**values)
    else:
        with pytest.raises(AssertionError, match="would only stand by"):
            rendered(**values)


def test_the_memory_limit_has_room_for_the_state():
    pipeline = "name: p\ninput: {topic: a}\nsteps: [{dedupe: {by: id}}]\nstate: {max_mib: 100}"
    [worker] = rendered(pipeline=pipeline, workers=2)["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert worker["resources"]["limits"] == {"memory": "1224Mi"}


def test_keda_is_refused_a_topic_that_the_chart_cannot_read():
    with pytest.raises(AssertionError, match=r"set keda\.metadata\.topic"):
        rendered(pipeline="name: p\ninput: {topic: '${SOURCE}'}", keda={"enabled": True})


def test_the_purge_waits_for_the_rollout_with_its_own_permissions(namespace, kubeconfig, tmp_path):
    name, flags = namespace
    install(flags, purge={"enabled": True})
    [job] = listed(flags, "jobs").values()
    [waiting] = job["spec"]["template"]["spec"]["initContainers"]
    (tmp_path / "token").write_text(run(program("kubectl"), *flags, "create", "token", "sensors-tailrace"))
    (tmp_path / "ca.crt").write_text((kubeconfig.parent / "certs" / "apiserver.crt").read_text())
    port = urlsplit(json.loads(kubeconfig.read_text())["clusters"][0]["cluster"]["server"]).port
    environment = os.environ | {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(port)}
    command = [sys.executable, *waiting["command"][1:], tmp_path, *waiting["args"][1:]]
    assert waiting["args"][1] == name

    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "Waiting: the rollout has not begun.\n"
            done = dict.fromkeys(
                ("observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1
            )
            patch = ["--subresource=status", "--type=merge", "--patch", json.dumps({"status": done})]
            run(program("kubectl"), *flags, "patch", "statefulset/sensors-tailrace", *patch)
            assert process.wait(20) == 0
        finally:
            process.kill()
    outdated = subprocess.run([*command[:-1], "older"], env=environment, capture_output=True, timeout=20)
    assert (outdated.returncode, b"another version" in outdated.stderr) == (1, True)


def test_a_scheduled_purge_never_overlaps_itself_and_has_the_workers_settings(namespace):
    _, flags = namespace
    role = {"eks.amazonaws.com/role-arn": "arn:aws:iam::111122223333:role/sensors"}
    warnings = install(
        flags,
        purge={"enabled": True, "schedule": "0 3 * * *", "flags": ["--json"]},
        workers=3,
        secrets=["hash"],
        output={"kafka": {"bootstrapServers": "shared:9092", "properties": {"security.protocol": "SSL"}}},
        plugins={"shop": "import worker"},
        envFrom=[{"secretRef": {"name": "salts"}}],
        serviceAccount={"annotations": role},
    )
    assert warnings == ""
    assert not listed(flags, "jobs")
    [cron] = (each["spec"] for each in listed(flags, "cronjobs").values())
    job = cron["jobTemplate"]["spec"]
    assert (cron["concurrencyPolicy"], job["podReplacementPolicy"]) == ("Forbid", "Failed")
    [purge], [worker] = (each["template"]["spec"]["containers"] for each in (job, workers_of(flags)["spec"]))
    assert purge["args"][2:] == ["--yes", "--json"]
    assert purge["env"] == worker["env"][:-2]
    assert {"name": "TAILRACE_OUTPUT_BOOTSTRAP_SERVERS", "value": "shared:9092"} in purge["env"]
    assert {"name": "TAILRACE_OUTPUT_KAFKA__SECURITY_PROTOCOL", "value": "SSL"} in purge["env"]
    assert purge["envFrom"] == worker["envFrom"] == [{"secretRef": {"name": "salts"}}]
    assert purge["volumeMounts"] == worker["volumeMounts"]
    assert purge["resources"]["requests"] == {"cpu": "1", "memory": "512Mi"}
    assert worker["resources"]["requests"] == {"cpu": "3", "memory": "1536Mi"}
    account = listed(flags, "serviceaccounts")[job["template"]["spec"]["serviceAccountName"]]
    assert account["metadata"]["annotations"].items() >= role.items()


def test_the_longest_release_name_suits_a_cron_job(namespace):
    values = ["--set=purge.enabled=true", "--set=purge.schedule=@daily"]
    run(program("helm"), *namespace[1], "install", "r" * 53, CHART, *values)


def test_resources_follow_the_workers_in_any_unit():
    resources = {
        "requests": {"cpu": 0.1, "memory": 1_000_000_000},
        "limits": {"cpu": "750m", "memory": "1.5Gi"},
    }
    [worker] = rendered(workers=3, resources=resources)["StatefulSet"]["spec"]["template"]["spec"][
        "containers"
    ]
    assert worker["resources"] == {
        "requests": {"cpu": "0.3", "memory": "3000000000"},
        "limits": {"cpu": "2250m", "memory": "4.5Gi"},
    }


def test_across_two_clusters_keda_asks_prometheus():
    values = {"output": {"kafka": {"bootstrapServers": "shared:9092"}}, "serviceMonitor": {"enabled": True}}
    with pytest.raises(AssertionError, match=r"set keda\.prometheusUrl"):
        rendered(**values, keda={"enabled": True})
    keda = {"enabled": True, "prometheusUrl": "http://prometheus:9090", "authentication": "login"}
    [trigger] = rendered(**values, keda=keda)["ScaledObject"]["spec"]["triggers"]
    assert (trigger["type"], trigger["authenticationRef"]) == ("prometheus", {"name": "login"})
    assert (
        'tailrace_consumer_lag{job="sensors-tailrace", namespace="default"}' in trigger["metadata"]["query"]
    )


def test_the_optional_parts_follow_the_release():
    objects = rendered(**OPTIONAL)
    assert objects["ScaledObject"]["spec"]["triggers"][0]["metadata"]["consumerGroup"] == "tailrace-example"
    assert "replicas" not in objects["StatefulSet"]["spec"]
    assert all(
        'job="sensors-tailrace"' in rule["expr"] or 'job_name=~"sensors-tailrace-purge-' in rule["expr"]
        for rule in objects["PrometheusRule"]["spec"]["groups"][0]["rules"]
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"replica": 2}, "replica"),
        ({"env": {"TAILRACE_WORKERS": "2"}}, "set `workers`"),
        ({"purge": {"schedule": "@daily"}}, "set purge.enabled"),
    ],
)
def test_a_mistake_in_the_values_is_refused(values, message):
    with pytest.raises(AssertionError, match=message):
        rendered(**values)


@pytest.mark.parametrize(
    "values",
    [
        {"env": {"TAILRACE_HASH_SECRET": "hunter2"}},
        {"env": {"TAILRACE_PREVIOUS_HASH_SECRETS": "hunter2"}},
        {"env": {"tailrace_wrapping_secret": "hunter2"}},
        {"env": {"TAILRACE_CONNECTION_HEADERS__STOCK": "X-Key: hunter2"}},
        {"env": {"TAILRACE_CONNECTIONS__CACHE": "redis://:hunter2@cache"}},
        {"env": {"TAILRACE_KAFKA": '{"sasl.password": "hunter2"}'}},
        {"connections": {"crm": "postgresql://reader:hunter2/x@db/crm"}},
        {"connections": {"crm": "postgresql://db/crm?user=reader&password=hunter2"}},
        {"connections": {"stock": "https://hunter2@stock.example.org"}},
        {"connections": {"stock": "https://stock.example.org/?api_key=hunter2"}},
        {"output": {"kafka": {"properties": {"sasl.password": "hunter2"}}}},
    ],
)
def test_a_secret_in_the_values_is_refused_and_not_repeated(values):
    with pytest.raises(AssertionError, match="make it a key of a Secret") as refusal:
        rendered(**values)
    assert "hunter2" not in str(refusal.value)


def test_a_connection_without_a_secret_is_accepted():
    urls = {"crm": "postgresql://reader@db:5432/crm?sslkey=/tls.key", "token": "https://token:8443/v1"}
    [worker] = rendered(connections=urls)["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    for name, url in urls.items():
        assert {"name": f"TAILRACE_CONNECTIONS__{name.upper()}", "value": url} in worker["env"]


def test_the_rendered_pods_become_ready_and_process_records(kafka, workers, tmp_path):
    source, target = kafka.topic(), kafka.topic()
    steps = [
        {
            "lookup": {
                "file": "tables/sites.csv",
                "by": "id",
                "match": "id",
                "into": "site",
                "fields": ["city"],
            }
        },
        {"field_mapper": {"fields": ["a", "b"], "into": "digest", "hash": "keyed"}},
        {"field_adder": [{"field": "twice", "expression": "doubled(id)"}]},
    ]
    objects = rendered(
        pipeline=workers.pipeline(source, target, steps=steps, key="drop", headers="drop").read_text(),
        lookupFiles={"tables/sites.csv": "id,city\n4,Lyon\n"},
        kafka={"bootstrapServers": kafka.address, "properties": {"session.timeout.ms": "6000"}},
        secrets=["hash"],
        workers=2,
        plugins={"email": "import worker\n@worker.function\ndef doubled(n: int) -> int:\n    return 2 * n\n"},
    )
    pod = objects["StatefulSet"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    contents = {"scratch": {}, "secrets": {"TAILRACE_HASH_SECRET": SECRET}}
    for volume in ("pipeline", "plugins"):
        contents[volume] = pipeline_folder(objects["StatefulSet"], objects, volume)
    for mount in container["volumeMounts"]:
        for path, text in contents[mount["name"]].items():
            (file := tmp_path / mount["mountPath"][1:] / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def here(text):
        return text.replace("/etc/tailrace", f"{tmp_path}/etc/tailrace")

    assert container["command"] == ["tailrace"]
    workers.settings, workers.folder = {}, tmp_path / container["workingDir"][1:]
    pods = []
    # There are more pods than partitions. Only their port differs from the chart's, as they share a network.
    for name in ("sensors-tailrace-0", "sensors-tailrace-1"):
        settings = {
            each["name"].removeprefix("TAILRACE_").lower(): here(each.get("value", name))
            for each in container["env"]
        }
        pods.append(workers.start(*map(here, container["args"]), **settings | {"http_port": 0}))
    for worker in pods:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            worker.until(
                lambda worker=worker, probe=probe: worker.get(container[probe]["httpGet"]["path"])[0] == 200
            )
    kafka.write(source, [b'{"id":4,"a":4.3167,"b":40.05}'])
    expected = {"id": 4, "site": {"city": "Lyon"}, "digest": "5f1e61db5a621f4e5a450d5c0c7f80b5", "twice": 8}
    assert pods[0].until(lambda: kafka.records(target)) == [expected]
