"""A real Kubernetes API server. It has no nodes, so no pod runs."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

from tests.deploy.tools import program, run
from tests.servers.client import eventually
from tests.servers.java import Server, free_port


@contextmanager
def api_server(folder):
    """Gives the path of a kubeconfig for its administrator."""
    storage, peers, port, token = free_port(), free_port(), free_port(), secrets.token_hex()
    run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    etcd_url, url = f"http://127.0.0.1:{storage}", f"https://127.0.0.1:{port}"
    commands = {
        storage: [
            program("etcd"),
            f"--listen-client-urls={etcd_url}",
            f"--advertise-client-urls={etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{peers}",
        ],
        port: [
            program("kube-apiserver"),
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            f"--service-account-issuer={url}",
            "--service-cluster-ip-range=10.0.0.0/24",
        ],
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [
            {"name": "test", "cluster": {"server": url, "certificate-authority": "certs/apiserver.crt"}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    (file := folder / "kubeconfig").touch(0o600)
    file.write_text(json.dumps(config))
    with ExitStack() as running:
        for listening, command in commands.items():
            running.callback((server := Server(command, listening, folder / f"{listening}.log")).kill)
            server.start()
        asking = [program("kubectl"), f"--kubeconfig={file}", "get", "--raw=/readyz"]
        eventually(lambda: subprocess.run(asking, capture_output=True).returncode == 0)
        yield file
