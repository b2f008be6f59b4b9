"""Validates the manual's YAML, and its blocks that hold no commands.

A fragment of an object starts with a comment such as `# in a ProxmoxCluster, under spec`, or has a `kind`.
"""

import json
import re
from functools import cache

import pytest
import yaml
from pydantic import TypeAdapter, ValidationError

import capmox_py
from capmox_py.api.kinds import MODELS
from capmox_py.api.names import API_VERSION
from capmox_py.kube.resources import SECRET
from capmox_py.lab.pve import LabSpec
from capmox_py.scheduler import rule
from tests.cli.builders import placed, run
from tests.docs.commands import CHECKED_PROGRAMS
from tests.docs.pages import INLINE, PROJECT, examples, where
from tests.docs.project import is_in_source
from tests.docs.schemas import crd_of, every_mapping, problems, schema_of
from tests.stepped.schemas import kind_of

# No schema of these is at hand: a VM's options in Proxmox, and the config of Proxmox's cloud controller manager.
OTHERS_KEYS = {"arch", "balloon", "cpu", "cpuunits", "onboot", "clusters", "features"}


def objects_in(example):
    return [obj for obj in yaml.safe_load_all(example.text) if "apiVersion" in obj and "metadata" in obj]


WHOLE = [each for each in examples("yaml") if objects_in(each)]
SETTINGS = sorted({each.text for each in examples(INLINE) if re.fullmatch(r"[a-z][\w.]*: \S.*", each.text)})


def check_yaml(text):
    value = yaml.safe_load(text)
    if place := re.match(r"# in (?:an?|the) (\w+).*?(?:under ([\w.]+))?$", text, re.MULTILINE):
        for name in reversed(place[2].split(".") if place[2] else []):
            value = {name: value}
        check_fragment(place[1], value)
    elif "kind" in value:
        check_fragment(value["kind"], value)
    elif "hosts" in value:
        LabSpec.model_validate(value)
    elif "providers" in value or all(map(str.isupper, value)):
        check_clusterctl_config(value)
    else:
        assert set(value) <= OTHERS_KEYS, "say in a first comment where this fragment belongs"


def check_fragment(kind, obj):
    assert list(problems(obj, schema_of(kind))) == []
    try:
        TypeAdapter(MODELS[API_VERSION].get(kind, dict)).validate_python(obj)
    except ValidationError as error:
        if wrong := [each for each in error.errors() if each["type"] != "missing"]:
            raise ValueError(wrong) from None


def check_clusterctl_config(config):
    for provider in config.pop("providers", ()):
        assert provider.pop("url").endswith(f"-proxmox-py/v{capmox_py.__version__}/infrastructure-components.yaml")
        assert provider == {"name": "proxmox-py", "type": "InfrastructureProvider"}
    for variable, value in config.items():
        assert (is_in_source(f"${{{variable}"), type(value)) == (True, str), variable


def fits_somewhere(setting):
    """Returns whether some kind has a place for a setting in prose, such as `spec.paused: true`."""
    [(path, value)] = yaml.safe_load(setting).items()
    for name in reversed(path.split(".")):
        value = {name: value}
    is_of_lab_files = path in lab_file_keys() and not any(name in each["properties"] for each in every_mapping(True))
    schemas = (schema for ours in (True, False) for schema in every_mapping(ours) if name in schema["properties"])
    return name in OTHERS_KEYS or is_of_lab_files or any(not any(problems(value, each)) for each in schemas)


@cache
def lab_file_keys():
    schema = LabSpec.model_json_schema()
    return {key for each in (schema, *schema["$defs"].values()) for key in each.get("properties", ())}


def test_every_block_is_in_a_language_that_is_checked():
    languages = (INLINE, "console", "json", "python", "sh", "text", "yaml")
    assert [each.where for each in examples() if each.language not in languages] == []
    prompts = ("$ ", *(f"{program} " for program in CHECKED_PROGRAMS))
    assert [each.where for each in examples("text") if any(map(each.text.startswith, prompts))] == []


def test_the_api_server_accepts_every_manifest(kube, namespace):
    assert len(WHOLE) > 8
    for obj in (obj for example in WHOLE for obj in objects_in(example)):
        resource = SECRET if obj["kind"] == "Secret" else kind_of(crd_of(obj["kind"], or_stand_in=True)).resource
        assert obj["apiVersion"] == resource.api_version
        obj["metadata"] |= {"name": f"{obj['metadata']['name']}-{namespace}"}
        obj["metadata"] |= {"namespace": namespace} if resource.namespaced else {}
        kube.create(resource, obj, dry_run=True)


@pytest.mark.parametrize("example", examples("yaml"), ids=where)
def test_every_other_yaml_document_is_valid(example):
    for text in example.text.split("\n---\n"):
        if not objects_in(example._replace(text=text)):
            check_yaml(text)


@pytest.mark.parametrize("setting", SETTINGS)
def test_every_setting_in_prose_fits_some_kind(setting):
    assert fits_somewhere(setting)


@pytest.mark.parametrize("example", [each for each in examples("text") if each.text.startswith("NAME ")], ids=where)
def test_every_table_from_kubectl_has_the_columns_of_some_kind(example):
    versions = (version for kind in MODELS[API_VERSION] for version in crd_of(kind)["spec"]["versions"])
    tables = (version.get("additionalPrinterColumns", ()) for version in versions)
    headers = [[column["name"].upper() for column in table if not column.get("priority")] for table in tables]
    assert example.text.splitlines()[0].split()[1:] in headers


@pytest.mark.parametrize("example", examples("json"), ids=where)
def test_every_json_block_has_keys_that_the_source_writes(example):
    keys = []
    json.loads(example.text, object_hook=keys.extend)
    assert [key for key in keys if not is_in_source(key)] == []


@pytest.mark.parametrize("example", examples("python"), ids=where)
def test_every_python_block_defines_a_rule_of_the_scheduler(example):
    defined = {}
    exec(example.text, vars(rule).copy(), defined)
    assert [issubclass(each, rule.Rule) for each in defined.values()] == [True]


def test_the_machines_of_the_manual_find_a_host_in_the_sample_datacenter():
    pages = [page for name in ("machines", "networks") for page in PROJECT.glob(f"docs/{name}.md")]
    manifests = yaml.safe_dump_all(obj for example in examples("yaml", pages=pages) for obj in objects_in(example))
    lab = PROJECT / "capmox_py/lab/pve/sample.yaml"
    result = run({}, "plan", "-f", "-", "-o", "json", "--simulate", lab, stdin=manifests)
    assert list(placed(result).values()) == ["pve1"] * 3


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# in a ProxmoxCluster, under spec\nschedulerHint: {}", "is no field"),
        ("# in a ProxmoxCluster, under spec.hints\npriority: 1", "hints: is no field"),
        ("# in a ProxmoxMachine, under spec\nmemoryMiB: 4Gi", "integer"),
        ("kind: ProxmoxCluster\nspec: {schedulerHints: {evictionStrategy: Migrate}}", "cannot be 'Migrate'"),
        ("kind: ProxmoxHost\nspec: {taints: [{key: gpu}]}", "effect: is required"),
        ("kind: ProxmoxHost\nspec: {reservedMemoryMiB: -1}", "cannot be -1"),
        ("# in a ProxmoxCluster, under spec\nlimitRange: {min: {cpu: 4}, max: {cpu: 2}}", "limitRange"),
        ("kind: ProxmoxNode", "no kind"),
        ("hosts: [{name: pve1, memory: 64}]", "memoryGiB"),
        ("CAPMOX_PY_REPLICA_COUNT: '2'", "CAPMOX_PY_REPLICA_COUNT"),
        ("spec: {}", "where this fragment belongs"),
    ],
)
def test_wrong_yaml_is_noticed(text, complaint):
    with pytest.raises((AssertionError, ValueError), match=complaint):
        check_yaml(text)
