"""Small manifests, and the command line as a user calls it."""

import json
from functools import cache
from pathlib import Path

import typer.testing
import yaml
from typer.testing import CliRunner

from capmox_py.cli.main import app
from capmox_py.lab.pve import LabSpec, Simulator

SAMPLES = Path(__file__).parents[2] / "examples"
HOSTS = ["oak", "elm", "ash", "yew"]
_VARIABLES = ("URL", "TOKEN", "SECRET", "USER", "PASSWORD", "CA_FILE", "CA_B64", "INSECURE")

typer.testing._get_command = cache(typer.testing._get_command)  # or each run builds every command anew


def a_simulator(**changes):
    lab = yaml.load((SAMPLES / "lab.yaml").read_text(), yaml.CSafeLoader)
    simulator = Simulator(LabSpec.model_validate(lab | changes))
    simulator.hurry()
    return simulator


def run(env, *arguments, stdin=None):
    """No variable of the developer's own shell gets through."""
    env = {f"PROXMOX_{name}": None for name in _VARIABLES} | {"FORCE_COLOR": None} | env
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, env=env, catch_exceptions=False)


def plan(env, objects, *arguments):
    return run(env, "plan", "-f", "-", "-o", "json", *arguments, stdin=yaml.dump_all(objects, Dumper=yaml.CSafeDumper))


def placed(result):
    return {machine["name"]: machine["host"] for machine in json.loads(result.stdout)["machines"]}


def error_of(result):
    """Bad input is one line on stderr, and status 2."""
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    return line.removeprefix("error: ")


def an_object(kind, name, spec, api_version="infrastructure.cluster.x-k8s.io/v1alpha2", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def a_cluster(name="shop", **spec):
    required = {"controlPlaneEndpoint": {"host": "198.51.100.5", "port": 6443}, "dnsServers": ["198.51.100.1"]}
    pool = {"addresses": ["198.51.100.50-198.51.100.90"], "prefix": 24, "gateway": "198.51.100.1"}
    return an_object("ProxmoxCluster", name, required | {"allowedNodes": HOSTS, "ipv4Config": pool} | spec)


def a_spec(memory_gib=4, **spec):
    network = {"networkDevices": [{"name": "net0", "bridge": "vmbr0"}]}
    return {"sourceNode": "oak", "templateID": 800, "memoryMiB": memory_gib * 1024, "network": network} | spec


def a_template(name="nodes", memory_gib=4, **spec):
    return an_object("ProxmoxMachineTemplate", name, {"template": {"spec": a_spec(memory_gib, **spec)}})


def a_reference(name="nodes"):
    return {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "ProxmoxMachineTemplate", "name": name}


def a_deployment(name="workers", replicas=1, cluster="shop", template="nodes", **machine):
    machine = {"infrastructureRef": a_reference(template), **machine}
    spec = {"clusterName": cluster, "replicas": replicas, "template": {"spec": machine}}
    return an_object("MachineDeployment", name, spec, "cluster.x-k8s.io/v1beta2")


def a_host(name, zone=None, **spec):
    return an_object("ProxmoxHost", name, spec, labels={"zone": zone} if zone else {})
