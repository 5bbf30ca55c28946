"""The programs that these tests drive. Each is fetched once, into the user's cache."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from tests.servers.java import CACHE, cached

ROOT = Path(__file__).parent.parent.parent

# Packages of conda-forge, by the programs that they bring.
PACKAGES = {
    ("helm",): ["kubernetes-helm=4"],
    ("kubectl", "kube-apiserver", "etcd"): ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"],
    ("buildah",): ["buildah", "netavark"],
    ("docker-compose",): ["docker-compose"],
}


def run(*command, **options):
    """The command's standard output. If it fails, so does the test, with all that it said."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[0]} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def unpack_debian(package, folder):
    run("apt-get", "download", package, cwd=folder)
    run("dpkg", "--extract", *folder.glob("*.deb"), folder / package)
    return folder / package / "usr"


def program(name):
    if name in ("prometheus", "promtool"):  # conda-forge has no promtool.
        return cached("debian-prometheus", partial(unpack_debian, "prometheus")) / "prometheus/usr/bin" / name
    names = next(names for names in PACKAGES if name in names)
    prefix = CACHE / f"{names[0]}-prefix"  # Its programs break if it is moved, as a cached folder is.

    def install(_):
        assert shutil.which("micromamba"), f"Install micromamba, which fetches {name} for these tests."
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", "--prefix", prefix, *channel, *PACKAGES[names])

    cached(f"{names[0]}-installed", install)
    return prefix / "bin" / name


def debian_with_python():
    """A root file system that stands in for the base image, so that no image registry is needed."""

    def install(folder):
        home = unpack_debian("debootstrap", folder)
        run(
            *(home / "sbin" / "debootstrap", "--variant=minbase"),
            *(
                "--include=python3,python3-venv,python3-dev,gcc,libc6-dev,ca-certificates",
                "bookworm",
                folder / "root",
            ),
            env=os.environ | {"DEBOOTSTRAP_DIR": str(home / "share" / "debootstrap")},
        )
        (folder / "root/usr/local/bin/python").symlink_to("/usr/bin/python3")
        shutil.rmtree(folder / "root/var/cache/apt")

    return cached("debian-gcc", install) / "root"
