from pathlib import Path

import pytest
import yaml

from capmox_py.api import names
from capmox_py.api.crd import crds
from capmox_py.webhooks.generate import generated_files
from tests import upstream

ROOT = Path(__file__).parents[2]
KINDS = ["ProxmoxCluster", "ProxmoxClusterTemplate", "ProxmoxMachine", "ProxmoxMachineTemplate"]

HAS_SOURCE = "has(self.templateSelector) || (has(self.templateID) && has(self.sourceNode))"
RELAXED = {
    "self.ipv4Config != null || self.ipv6Config != null",
    "self.apiGroup == 'ipam.cluster.x-k8s.io'",
    "self.kind == 'InClusterIPPool' || self.kind == 'GlobalInClusterIPPool'",
}
ADDED = {"has(self.apiGroup) && self.apiGroup != ''"}  # what is left of the rule on a pool's group
REWORDED = {"has(self.ipv4PoolRef) || has(self.ipv6PoolRef)": "self.ipv4PoolRef != null || self.ipv6PoolRef != null"}


def our_crd(kind):
    return next(crd for crd in crds({"url": "https://127.0.0.1/convert"}) if crd["spec"]["names"]["kind"] == kind)


def fields(schema, path=""):
    yield path, schema
    for name, field in schema.get("properties", {}).items():
        yield from fields(field, f"{path}.{name}")
    for key in ("items", "additionalProperties"):
        if key in schema:
            yield from fields(schema[key], f"{path}[]")


def fields_of(crd, version):
    entry = next(entry for entry in crd["spec"]["versions"] if entry["name"] == version)
    return dict(fields(entry["schema"]["openAPIV3Schema"]))


def keywords(field, without_rules):
    own = {"x-kubernetes-list-type": "atomic"} | field  # the default
    rules = {
        REWORDED.get(rule["rule"], rule["rule"]) for rule in own.pop("x-kubernetes-validations", ())
    } - without_rules
    own |= {"rules": {rule.replace(" ", "") for rule in rules}, "required": set(own.get("required", ()))}
    return {key: own[key] for key in own.keys() - {"description", "properties", "items", "additionalProperties"}}


def test_the_generated_files_are_up_to_date():
    files = generated_files()
    stale = [name for name, text in files.items() if (ROOT / name).read_text(encoding="utf-8") != text]
    stale += [path.name for path in ROOT.glob("config/crd/*") if f"config/crd/{path.name}" not in files]
    assert stale == [], "run hack/generate"


@pytest.mark.parametrize("version", [names.OLD_VERSION, names.VERSION])
@pytest.mark.parametrize("kind", KINDS)
def test_every_field_of_capmox_is_here_with_the_same_constraints(kind, version):
    path = upstream.folder() / f"capmox-crds/{names.GROUP}_{kind.lower()}s.yaml"
    their_crd = yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    ours, theirs = fields_of(our_crd(kind), version), fields_of(their_crd, version)
    relaxed = RELAXED | ({HAS_SOURCE} if kind == "ProxmoxMachineTemplate" else set())
    if kind != "ProxmoxMachine":  # a ClusterClass tries each change on the old template, which this rule would refuse
        relaxed |= {"self == oldSelf"}

    assert our_crd(kind)["spec"]["names"] == their_crd["spec"]["names"]
    assert theirs.keys() - ours.keys() == set()
    for path, field in theirs.items():
        assert keywords(ours[path], ADDED) == keywords(field, relaxed), path


@pytest.mark.parametrize("kind", [*KINDS, "ProxmoxHost", "ProxmoxQuota", "ProxmoxLeftover"])
def test_every_field_has_a_description(kind):
    crd = our_crd(kind)
    for entry in crd["spec"]["versions"]:
        bare = [path for path, field in fields_of(crd, entry["name"]).items() if not field.get("description")]
        assert [path for path in bare if not path.endswith("[]")] == [".metadata"]


def test_without_a_conversion_webhook_only_the_stored_version_is_served():
    assert {entry["name"] for crd in crds() for entry in crd["spec"]["versions"]} == {"v1alpha2"}


def test_cluster_api_can_find_the_version_and_move_the_hosts():
    assert our_crd("ProxmoxMachine")["metadata"]["labels"]["cluster.x-k8s.io/v1beta2"] == "v1alpha2"
    assert "clusterctl.cluster.x-k8s.io/move" in our_crd("ProxmoxHost")["metadata"]["labels"]
