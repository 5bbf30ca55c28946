"""The chart's values for a key service and a rewrap."""

import pytest

from tests.deploy.test_chart import rendered

VAULT = {"address": "https://vault:8200", "role": "shop", "audience": "vault"}
WRAPPING = {"key": "hcvault://transit/new", "previousKey": "hcvault://transit/old", "vault": VAULT}


def test_workers_and_the_rewrap_sign_in_to_vault_with_their_service_account():
    objects = rendered(wrapping=WRAPPING, rewrap={"enabled": True, "flags": ["--wait"]})
    workers, job = (objects[kind]["spec"]["template"] for kind in ("StatefulSet", "Job"))
    for pod in (workers["spec"], job["spec"]):
        [container] = pod["containers"]
        env = {variable["name"]: variable.get("value") for variable in container["env"]}
        assert env["TAILRACE_WRAPPING_KEY"] == WRAPPING["key"]
        assert env["TAILRACE_PREVIOUS_WRAPPING_KEY"] == WRAPPING["previousKey"]
        assert (env["VAULT_ADDR"], env["TAILRACE_VAULT_ROLE"]) == (VAULT["address"], "shop")
        [mount] = [mount for mount in container["volumeMounts"] if mount["name"] == "vault-login"]
        [volume] = [volume for volume in pod["volumes"] if volume["name"] == "vault-login"]
        token = volume["projected"]["sources"][0]["serviceAccountToken"]
        assert (env["TAILRACE_VAULT_JWT_FILE"], token["audience"]) == (
            f"{mount['mountPath']}/{token['path']}",
            "vault",
        )
    assert container["args"] == [
        "keys",
        "/etc/tailrace/pipeline/pipeline.yaml",
        "--rewrap",
        "--yes",
        "--wait",
    ]

    checksum = workers["metadata"]["annotations"]["checksum/pipeline"]
    assert job["spec"]["initContainers"][0]["args"][-1] == checksum
    assert checksum not in str(rendered()["StatefulSet"])
    assert "RoleBinding" in objects


@pytest.mark.parametrize(
    "name", ["VAULT_TOKEN", "AWS_SECRET_ACCESS_KEY", "TAILRACE_PREVIOUS_WRAPPING_SECRET"]
)
def test_a_token_in_the_values_is_refused(name):
    with pytest.raises(AssertionError, match="make it a key of a Secret"):
        rendered(env={name: "hunter2"})
