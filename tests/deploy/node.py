"""Does what a kubelet would do with a pod, in bubblewrap: its command, environment, user and volumes."""

import os
import shutil
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from cluster import SERVICES
from cluster.ports import HOST, answers, listens
from cluster.processes import Launch, Process
from cluster.servers import CHECKOUT, ENVIRONMENTS
from cluster.waiting import PATIENCE_S
from tests.deploy.manifests import named, output, port_number, workloads

SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/sys", "/etc/ssl", "/etc/nsswitch.conf"]
SYSTEM += [CHECKOUT, ENVIRONMENTS.parent]  # linked environments run the checkout in which they were made
HEALTH = """
import sys, grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
stub = health_pb2_grpc.HealthStub(grpc.insecure_channel(sys.argv[1]))
print(stub.Check(health_pb2.HealthCheckRequest(), timeout=60))
"""


@dataclass
class Image:
    """One that was built, with its root folder. Or else this machine's programs, and more folders."""

    environment: dict
    entrypoint: list = field(default_factory=list)
    root: Path | None = None
    folders: dict = field(default_factory=dict)


class Node:
    """All its pods share one network, in which every Service and every name in `hosts` leads to loopback."""

    def __init__(self, folder, objects, images, secrets, config_maps=None, hosts=()):
        self.folder, self.workloads, self.images, self.secrets = folder, workloads(objects), images, secrets
        self.config_maps = {name: each["data"] for name, each in named(objects, "ConfigMap").items()}
        self.config_maps |= config_maps or {}
        self.processes = {}
        names = [each for name in named(objects, "Service") for each in (name, f"{name}.bornage.svc")]
        (folder / "hosts").write_text(
            " ".join([HOST, "localhost", socket.gethostname(), *names, *hosts]) + "\n"
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.stop(signal.SIGKILL)

    def pod(self, name):
        return self.workloads[name]["spec"]["template"]["spec"]

    def start_all(self):
        """In no order, as on a cluster: the services have to wait for their servers."""
        with ThreadPoolExecutor(len(self.workloads)) as pool:
            list(pool.map(self.start, self.workloads))

    def start(self, name):
        self.initialise(name)
        (container,) = self.pod(name)["containers"]
        self.processes[name] = Process(self.folder / name)
        launch = Launch(*self._command(name, container), lambda: self.probe(name, "startupProbe"))
        self.processes[name].start(launch)

    def initialise(self, name):
        for container in self.pod(name).get("initContainers", []):
            self.run(name, container)

    def run(self, name, container):
        """Runs a container of a pod to its end."""
        command, environment = self._command(name, container)
        return output(*command, env=environment, timeout=PATIENCE_S)

    def probe(self, name, kind):
        (container,) = self.pod(name)["containers"]
        match container[kind]:
            case {"httpGet": {"port": port, "path": path}}:
                return answers(port_number(container, port), path)
            case {"tcpSocket": {"port": port}}:
                return listens(port_number(container, port))
            case {"grpc": {"port": port}}:
                return output(sys.executable, "-c", HEALTH, f"{HOST}:{port}").strip() == "status: SERVING"

    def terminate_services(self):
        """Sends SIGTERM to each one's first process, and gives the exit statuses."""
        for name in SERVICES:
            sandbox = self.processes[name].pid
            os.kill(int(Path(f"/proc/{sandbox}/task/{sandbox}/children").read_text()), signal.SIGTERM)
        return {name: self.processes[name].wait() for name in SERVICES}

    def volume(self, name, volume_name):
        """The folder behind a volume, made at its first use."""
        folder, pod = self.folder / name / "volumes" / volume_name, self.pod(name)
        if folder.exists():
            return folder
        folder.mkdir(parents=True)
        files = {}
        match {each["name"]: each for each in pod["volumes"]}.get(volume_name):
            case {"emptyDir": _}:
                folder.chmod(0o777)
            case {"secret": source}:
                files = self.secrets[source["secretName"]]
            case {"configMap": source} if source["name"] in self.config_maps or not source.get("optional"):
                files = self.config_maps[source["name"]]
            case None:  # a claim, on a new ext4 disk
                (folder / "lost+found").mkdir(0o700)
                os.chown(folder, 0, pod["securityContext"]["fsGroup"])
                folder.chmod(0o2775)
        for file, text in files.items():
            (folder / file).write_text(text)
        return folder

    def _environment(self, name, container):
        environment = {}
        for source in container.get("envFrom", []):
            ((kind, reference),) = source.items()
            environment |= {"configMapRef": self.config_maps, "secretRef": self.secrets}[kind][
                reference["name"]
            ]
        for variable in container.get("env", []):
            match variable.get("valueFrom"):
                case {"secretKeyRef": secret}:
                    value = self.secrets[secret["name"]][secret["key"]]
                case {"resourceFieldRef": {"containerName": other, "resource": "limits.cpu"}}:
                    (limited,) = (each for each in self.pod(name)["containers"] if each["name"] == other)
                    value = limited["resources"]["limits"]["cpu"]
                case _:
                    value = variable["value"]
            environment[variable["name"]] = value
        return environment

    def _command(self, name, container):
        image, user = self.images[container["image"].partition(":")[0]], self.pod(name)["securityContext"]
        command = [shutil.which("bwrap"), *(["--bind", image.root, "/"] if image.root else [])]
        command += ["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--proc", "/proc", "--dev", "/dev"]
        command += ["--perms", "1777", "--tmpfs", "/dev/shm"]
        mounts = [("--ro-bind", self.folder / "hosts", "/etc/hosts")]
        for mount in container["volumeMounts"]:
            way = "--ro-bind" if mount.get("readOnly") else "--bind"
            mounts.append((way, self.volume(name, mount["name"]), mount["mountPath"]))
        if not image.root:
            folders = {each: each for each in SYSTEM} | image.folders
            mounts += [("--ro-bind-try", outside, inside) for inside, outside in folders.items()]
        for way, outside, inside in mounts:
            # The parents that bubblewrap makes by itself are closed to all but root.
            command += ["--dir", Path(inside).parent, way, outside, inside]
        command += ["--remount-ro", "/", "--chdir", "/", "/usr/bin/setpriv", "--no-new-privs"]
        command += [f"--reuid={user['runAsUser']}", f"--regid={user['runAsGroup']}", "--clear-groups"]
        command += container.get("command", image.entrypoint) + container["args"]
        return command, image.environment | self._environment(name, container)
