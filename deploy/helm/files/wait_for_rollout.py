"""Ends once every pod of a StatefulSet is ready and has the pipeline with the given checksum."""

import json
import os
import ssl
import sys
import time
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any


def fetch(access: Path, namespace: str, name: str) -> Any:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    trust = ssl.create_default_context(cafile=access / "ca.crt")
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' own CAs lack the extensions that it wants.
    api = HTTPSConnection(host, port, timeout=10, context=trust)
    headers = {"Authorization": f"Bearer {(access / 'token').read_text().strip()}"}
    api.request("GET", f"/apis/apps/v1/namespaces/{namespace}/statefulsets/{name}", headers=headers)
    answer = api.getresponse()
    if answer.status != 200:
        raise HTTPException(f"{answer.status} {answer.reason}")
    return json.load(answer)


def why_unfinished(workers: Any, checksum: str) -> str | None:
    spec, status = workers["spec"], workers["status"]
    if spec["template"]["metadata"]["annotations"]["checksum/pipeline"] != checksum:
        # Waiting would hold up the next scheduled purge, which has the right version.
        sys.exit("The workers have another version of the pipeline than this job.")
    if status.get("observedGeneration", 0) < workers["metadata"]["generation"]:
        return "the rollout has not begun"
    # An old pod that is still stopping counts among the replicas, but not as updated.
    pods, updated, ready = (
        status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")
    )
    if not pods == updated == ready == spec["replicas"]:
        return f"{pods} pods of {spec['replicas']} exist, {updated} are updated and {ready} are ready"
    return None


def main(access: str, namespace: str, name: str, checksum: str) -> None:
    said = None
    while True:
        try:
            reason = why_unfinished(fetch(Path(access), namespace, name), checksum)
        except (OSError, HTTPException) as error:
            reason = f"cannot read the StatefulSet: {error}"
        if reason is None:
            print("Every worker has the new pipeline.")
            return
        if reason != said:
            print(f"Waiting: {reason}.", flush=True)
        said = reason
        time.sleep(2)


if __name__ == "__main__":
    main(*sys.argv[1:])
