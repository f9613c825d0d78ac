"""For web/tests/fleet-pods.test.mjs: a real API server with a few pods, until standard input ends.

Run it in a network namespace of its own. It prints the options for `gputap server`, and the pods' UIDs.
"""

import contextlib
import json
import sys
from pathlib import Path

from kube_cluster import URL, Cluster

PODS = [("train-0", "trainer", "node-a"), ("train-1", "trainer", "node-b"), ("train-2", "trainer", "node-c")]
PODS += [("train-3", "trainer", None), ("serve-0", "server", "node-a")]

folder = Path(sys.argv[1])
folder.mkdir()
with contextlib.ExitStack() as stack:
    cluster = Cluster(folder, stack)
    cluster.add_namespace("ml")
    uids = {}
    for name, app, node in PODS:
        metadata = {"namespace": "ml", "name": name, "labels": {"app": app}}
        pod = {"metadata": metadata, "spec": {"containers": [{"name": "job", "image": "job"}]}}
        uids[name] = cluster.add_pod(pod, node)["metadata"]["uid"]
    rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/ml"
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    cluster.api("POST", f"{rbac}/roles", {"metadata": {"name": "lister"}, "rules": [rule]})
    binding = {
        "metadata": {"name": "lister"},
        "roleRef": {"kind": "Role", "name": "lister"},
        "subjects": [{"kind": "ServiceAccount", "name": "default"}],
    }
    cluster.api("POST", f"{rbac}/rolebindings", binding)
    (folder / "token").write_text(cluster.token("ml", "default"))
    options = {"url": URL, "ca-file": cluster.ca_file, "token-file": folder / "token"}
    print(
        json.dumps(
            {"options": [f"--kubernetes-{key}={value}" for key, value in options.items()], "uids": uids}
        )
    )
    sys.stdout.flush()
    sys.stdin.read()
