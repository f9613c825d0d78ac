"""A real etcd and kube-apiserver with RBAC, and no other part of a cluster."""

import contextlib
import ctypes
import json
import os
import secrets
import subprocess

from fleets import Fleet, make_certificate
from support.child import Child
from support.paths import ROOT, dependency, tool

CHART = ROOT / "deploy/helm/gputap"
CLONE_NEWNET = 0x40000000
PORT = 6443
URL = f"https://127.0.0.1:{PORT}"


@contextlib.contextmanager
def own_network():
    """Within it, this thread and what it starts have only a loopback of their own, with every port free."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run([tool("ip"), "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


def helm(*arguments, kubeconfig=os.devnull, check=True):
    command = [dependency("servers/bin/helm"), *arguments, "--set", "image.repository=gputap"]
    variables = {"KUBECONFIG": str(kubeconfig), "HOME": "/nonexistent"}
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert not check or result.returncode == 0, result
    return result


class Endpoint(Fleet):
    """Only to ask a server with TLS that runs already."""

    def __init__(self, port, ca_file, token=None):
        self.port, self.ca_file, self.token = port, ca_file, token


class Cluster:
    """Start it within own_network()."""

    def __init__(self, folder, stack):
        self.ca_file, key = make_certificate(folder)
        self._admin, self._kubeconfig, tokens = secrets.token_hex(), folder / "config", folder / "tokens.csv"
        self._api = Endpoint(PORT, self.ca_file)
        self.variables = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(PORT)}
        self.service = "gputap.gputap.svc"
        tokens.write_text(f"{self._admin},admin,1,system:masters\n")
        server = {"server": URL, "certificate-authority": str(self.ca_file)}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self._admin}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self._kubeconfig.write_text(json.dumps(config))
        self._kubeconfig.chmod(0o600)

        def start(program, *arguments):
            (folder / program).mkdir()
            command = [dependency(f"servers/bin/{program}"), *arguments]
            child = Child(command, folder / program, env={"GOGC": 400})
            stack.callback(child.end)
            return child

        start("etcd", "--data-dir", folder / "etcd-data")
        start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.ca_file}",
            f"--service-account-signing-key-file={key}",
            f"--tls-cert-file={self.ca_file}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}",
        ).wait_until(self._is_ready, "it was ready")

    def _is_ready(self):
        with contextlib.suppress(OSError):
            return self.ask("GET", "/readyz").status == 200
        return False

    def ask(self, method, path, body=None, token=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "Authorization": f"Bearer {token or self._admin}"}
        return self._api.send(method, path, headers, body and json.dumps(body))

    def api(self, method, path, body=None, token=None):
        reply = self.ask(method, path, body, token)
        assert reply.status in (200, 201), reply.body
        return reply.json

    def helm(self, *arguments):
        return helm(*arguments, kubeconfig=self._kubeconfig)

    def add_namespace(self, name, level="privileged"):
        labels = {"pod-security.kubernetes.io/enforce": level}
        self.api("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        self.api("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})

    def add_pod(self, pod, node=None):
        """With a node, as the scheduler and the kubelet would leave it."""
        pods = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"
        metadata = {**pod["metadata"], "uid": None}
        made = self.api("POST", pods, {"metadata": metadata, "spec": {**pod["spec"], "nodeName": node}})
        running = {"status": {"phase": "Running"}}
        return self.api("PATCH", f"{pods}/{pod['metadata']['name']}/status", running) if node else made

    def token(self, namespace, account, **spec):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.api("POST", path, {"spec": spec})["status"]["token"]

    def pod_token(self, pod, audience=None):
        """As the kubelet asks for a projected one."""
        meta = pod["metadata"]
        bound = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"]}
        audiences = [audience] if audience else []
        return self.token(
            meta["namespace"], pod["spec"]["serviceAccountName"], audiences=audiences, boundObjectRef=bound
        )
