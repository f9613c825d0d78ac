"""A node without a kubelet: a pid namespace of its own, in which runc runs pods from their specs."""

import base64
import contextlib
import json
import os
import re
import secrets
import subprocess
import uuid
from pathlib import Path

from support import proc
from support.child import Child
from support.paths import BUILD, ROOT, tool
from support.waiting import wait_for

# Stands in for a runtime's own profile. What counts is that there is a filter.
RUNTIME_DEFAULT = {
    "defaultAction": "SCMP_ACT_ALLOW",
    "syscalls": [{"names": ["mount", "unshare", "setns", "keyctl"], "action": "SCMP_ACT_ERRNO"}],
}
# As the kubelet lays them out with each of its cgroup drivers.
CGROUPFS = "kubepods/burstable/pod{uid}/{id}"
SYSTEMD = (
    "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid_}.slice/cri-containerd-{id}.scope"
)


def job_pod(name, namespace="ml", command=("python3", "/tests/live/jobs/worker.py"), **metadata):
    """A job as the `restricted` Pod Security level wants it."""
    security = {
        "runAsUser": 1000,
        "runAsGroup": 1000,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "job", "image": "job", "command": list(command), "securityContext": security}
    return {
        "metadata": {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()), **metadata},
        "spec": {"containers": [container], "automountServiceAccountToken": False},
    }


def bind(source, destination, access="ro"):
    return {"destination": destination, "type": "bind", "source": str(source), "options": ["rbind", access]}


class Container(Child):
    """`runc run`, with the container's `id`, and the `node_pid` of its first process."""


class Node:
    """`cluster` gives Secrets and tokens. Pods share the caller's network, if they have ports or hostPID."""

    def __init__(self, name, folder, cluster=None):
        self.name, self.folder, self.cluster = name, folder, cluster
        self._stack = contextlib.ExitStack()
        # Relative, and so below the cgroup that the tests run in.
        self._cgroup = f"gputap-test-{secrets.token_hex(8)}"
        script = "mount -t tmpfs logs /var/log && mkdir /var/log/pods && echo ready && read _"
        command = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script]
        self._init = Child(command, folder)
        self._init.wait_for_line("ready")
        (first,) = proc.children(self._init.pid)
        self.enter = ["nsenter", "--target", str(first), "--pid", "--mount"]
        self.pod_logs = Path(f"/proc/{first}/root/var/log/pods")
        self._runc = [*self.enter, tool("runc"), "--root", folder / "runc"]

    def close(self):
        self._stack.close()
        self._init.end()
        for folder, names, _ in os.walk("/sys/fs/cgroup"):
            if self._cgroup in names:
                names.remove(self._cgroup)
                for below, _, _ in os.walk(Path(folder, self._cgroup), topdown=False):
                    os.rmdir(below)

    def run(self, pod, layout=CGROUPFS, container_id=None):
        """Starts the pod's one container."""
        meta, container_id = pod["metadata"], container_id or secrets.token_hex(32)
        (self.pod_logs / f"{meta['namespace']}_{meta['name']}_{meta['uid']}").mkdir(exist_ok=True)
        bundle = self.folder / container_id
        cgroup = layout.format(uid=meta["uid"], uid_=meta["uid"].replace("-", "_"), id=container_id)
        config = self._config(pod, bundle, f"{self._cgroup}/{cgroup}")
        (bundle / "config.json").write_text(json.dumps(config))
        pid_file = bundle / "pid"
        container = Container(
            [*self._runc, "run", "-b", bundle, "--pid-file", pid_file, container_id], bundle
        )
        container.id = container_id
        self._stack.callback(self.stop, container)
        container.wait_until(pid_file.exists, "runc had started it")
        container.node_pid = int(pid_file.read_text())
        return container

    def stop(self, container, signal="KILL"):
        if container.status is None:
            subprocess.run([*self._runc, "kill", container.id, signal], check=False, capture_output=True)
            wait_for(lambda: container.status is not None, "runc to end")
            container.end()

    def _config(self, pod, bundle, cgroup):
        spec, (container,) = pod["spec"], pod["spec"]["containers"]
        security = {**spec.get("securityContext", {}), **container["securityContext"]}
        assert not security.get("privileged")
        capabilities = [f"CAP_{name}" for name in security.get("capabilities", {}).get("add", [])]
        environment = self._environment(pod, container)
        words = container.get("command", ["gputap"]) + container.get("args", [])
        namespaces = ["mount", "ipc", "uts", "cgroup"] + ([] if spec.get("hostPID") else ["pid"])
        if not spec.get("hostPID") and not container.get("ports"):
            namespaces.append("network")
        linux = {"namespaces": [{"type": kind} for kind in namespaces], "cgroupsPath": cgroup}
        if cores := container.get("resources", {}).get("limits", {}).get("cpu"):
            linux["resources"] = {"cpu": {"period": 100000, "quota": int(cores) * 100000}}
        if security["seccompProfile"]["type"] == "RuntimeDefault":
            linux["seccomp"] = RUNTIME_DEFAULT
        volumes = {volume["name"]: volume for volume in spec.get("volumes", [])}
        mounts = self._image(bundle) + [
            bind(
                self._volume(pod, volumes[mount["name"]], bundle),
                mount["mountPath"],
                "ro" if mount.get("readOnly") else "rw",
            )
            for mount in container.get("volumeMounts", [])
        ]
        return {
            "ociVersion": "1.0.2",
            "hostname": pod["metadata"]["name"],
            "root": {"path": "root", "readonly": security["readOnlyRootFilesystem"]},
            "process": {
                "args": [re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], word) for word in words],
                "cwd": "/",
                "env": [f"{name}={value}" for name, value in environment.items()],
                "user": {"uid": security["runAsUser"], "gid": security["runAsGroup"]},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
                "noNewPrivileges": not security.get("allowPrivilegeEscalation", True),
            },
            "mounts": mounts,
            "linux": {
                **linux,
                "readonlyPaths": ["/proc/sys"],
                "maskedPaths": ["/proc/kcore", "/sys/firmware"],
            },
        }

    def _image(self, bundle):
        """The host's /usr, the build under test and the jobs; and what a runtime mounts."""
        (bundle / "root/etc").mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (bundle / "root" / name).symlink_to(f"usr/{name}")
        (bundle / "root/etc/hosts").write_text(
            f"127.0.0.1 localhost {self.cluster.service if self.cluster else ''}\n"
        )
        return [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
            {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
            {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro"]},
            bind("/usr", "/usr"),
            bind(BUILD, "/opt/gputap"),
            bind(ROOT / "tests", "/tests"),
        ]

    def _environment(self, pod, container):
        fields = {"spec.nodeName": self.name, "status.hostIP": "127.0.0.1"}
        environment = {"PATH": "/opt/gputap:/usr/bin", **(self.cluster.variables if self.cluster else {})}
        for entry in container.get("env", []):
            source = entry.get("valueFrom", {})
            if key := source.get("secretKeyRef"):
                value = self._secret(pod, key["name"])[key["key"]].decode()
            else:
                value = fields[source["fieldRef"]["fieldPath"]] if source else entry["value"]
            environment[entry["name"]] = value
        return environment

    def _secret(self, pod, name):
        data = self.cluster.api("GET", f"/api/v1/namespaces/{pod['metadata']['namespace']}/secrets/{name}")[
            "data"
        ]
        return {key: base64.b64decode(value) for key, value in data.items()}

    def _volume(self, pod, volume, bundle):
        if "hostPath" in volume:
            return volume["hostPath"]["path"]
        folder, files, mode = bundle / volume["name"], {}, 0o644
        if secret := volume.get("secret"):
            files, mode = self._secret(pod, secret["secretName"]), secret["defaultMode"]
            files = {item["path"]: files[item["key"]] for item in secret.get("items", [])} or files
        for source in volume.get("projected", {}).get("sources", []):
            if token := source.get("serviceAccountToken"):
                files[token["path"]] = self.cluster.pod_token(pod, token.get("audience")).encode()
            elif "configMap" in source:
                files["ca.crt"] = self.cluster.ca_file.read_bytes()
        folder.mkdir()
        group = pod["spec"].get("securityContext", {}).get("fsGroup", 0)
        for name, content in files.items():
            (folder / name).write_bytes(content)
            os.chown(folder / name, 0, group)
            (folder / name).chmod(mode)
        os.chown(folder, 0, group)
        folder.chmod(0o2775)
        return folder
