"""The Dockerfile, built with buildah on a stand-in for its base image. This needs root."""

import os
import ssl

import pytest

from tests.deploy.tools import ROOT, debian_with_python, program, run

LIMITS = ("--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096")


@pytest.mark.timeout(900)
def test_the_image_builds_and_runs_the_demo_as_its_own_user(tmp_path):
    prefix = program("buildah").parent.parent
    policy = f"--signature-policy={prefix}/etc/containers/policy.json"
    environment = os.environ | {
        "BUILDAH_ISOLATION": "chroot",
        "CONTAINERS_HELPER_BINARY_DIR": f"{prefix}/lib/podman",
    }

    def buildah(*arguments):
        storage = ["--storage-driver=vfs", f"--root={tmp_path}/images", f"--runroot={tmp_path}/run"]
        return run(program("buildah"), *storage, *arguments, env=environment, cwd=ROOT).strip()

    base = buildah("from", policy, "scratch")
    buildah("add", base, debian_with_python(), "/")
    # The build's pip must trust what the host's does.
    trusted = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    buildah("copy", base, os.path.realpath(trusted), "/etc/ssl/host.pem")
    buildah(
        "config", "--env=PIP_CERT=/etc/ssl/host.pem", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", base
    )
    buildah("commit", policy, base, "base")
    buildah("build", policy, "--pull=never", *LIMITS, "--build-arg=BASE_IMAGE=base", "--tag=tailrace", ".")

    container = buildah("from", policy, "--pull=never", *LIMITS, "tailrace")
    assert buildah("run", container, "id", "-un") == "tailrace"
    # It can write nowhere but /tmp, as on a read-only file system.
    assert (
        buildah("run", container, "find", "/opt/tailrace", "/etc/tailrace", "-writable", "-not", "-type", "l")
        == ""
    )
    assert "records a second" in buildah("run", container, "tailrace", "demo")
    assert "compiled" in buildah("run", container, "tailrace", "--version")
