"""The programs that these tests drive. Each is fetched once, into the user's cache."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.servers.java import cached

ROOT = Path(__file__).parent.parent

# Packages of conda-forge, by the programs that they bring.
PACKAGES = {
    ("helm",): ["kubernetes-helm=4"],
    ("kubectl", "kube-apiserver", "etcd"): ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"],
    ("prometheus", "promtool"): ["prometheus"],
    ("buildah",): ["buildah", "netavark"],
    ("docker-compose",): ["docker-compose"],
}


def run(*command, **options):
    """The command's standard output. If it fails, so does the test, with all that it said."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[0]} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def program(name):
    names = next(names for names in PACKAGES if name in names)

    def install(folder):
        assert shutil.which("micromamba"), f"Install micromamba, which fetches {name} for these tests."
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", "--prefix", folder / "env", *channel, *PACKAGES[names])

    return cached(names[0], install) / "env" / "bin" / name


def debian_with_python():
    """A root file system that stands in for the base image, so that no image registry is needed."""

    def install(folder):
        run("apt-get", "download", "debootstrap", cwd=folder)
        run("dpkg", "--extract", *folder.glob("*.deb"), folder / "debootstrap")
        home = folder / "debootstrap" / "usr"
        run(
            *(home / "sbin" / "debootstrap", "--variant=minbase"),
            *("--include=python3,python3-venv,ca-certificates", "bookworm", folder / "root"),
            env=os.environ | {"DEBOOTSTRAP_DIR": str(home / "share" / "debootstrap")},
        )
        (folder / "root/usr/local/bin/python").symlink_to("/usr/bin/python3")
        shutil.rmtree(folder / "root/var/cache/apt")

    return cached("debian", install) / "root"
