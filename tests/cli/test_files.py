import json

import pytest
import yaml

from capmox_py.planning.manifests import documents
from tests import upstream
from tests.cli.builders import SAMPLES, a_cluster, a_template, an_object, error_of, placed, plan, run

SAMPLE = (SAMPLES / "cluster.yaml").read_text()
OBJECTS = list(yaml.safe_load_all(SAMPLE))
LAB = (SAMPLES / "lab.yaml").read_text()
EXPORTED = {"creationTimestamp": "2026-01-02T03:04:05Z", "namespace": "shop", "uid": "1", "managedFields": [{}]}


def nested_aliases(level, count=5000):
    return "a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} {level.format(n)}\n" for n in range(count))


def plan_text(env, text):
    return run(env, "plan", "-f", "-", "-o", "json", stdin=text)


@pytest.fixture(scope="module")
def expected(env):
    return plan_text(env, SAMPLE).stdout


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(SAMPLE.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(SAMPLE.replace("\n", "\r\n").encode("utf-16"), id="UTF-16 with CRLF"),
        pytest.param(f"---\n# nothing\n---\n{SAMPLE}---\n", id="empty documents"),
        pytest.param(json.dumps({"apiVersion": "v1", "kind": "List", "items": OBJECTS}, indent="\t"), id="JSON list"),
        pytest.param(SAMPLE.replace("40960", "4.096e4"), id="a whole number written as a float"),
        pytest.param(
            SAMPLE.replace("  name: batch\n", "  name: batch\n  labels: {at: 2026-01-02, 7: 1:30}\n"), id="no dates"
        ),
        pytest.param(SAMPLE.replace("numCores: 8", "<<: {numCores: 2, full: y}\n      numCores: 8"), id="merge key"),
        pytest.param(SAMPLE + "---\n{apiVersion: v1, kind: ConfigMap, data: {sh: 'echo ${X}'}}", id="unrelated kind"),
        pytest.param(
            yaml.safe_dump_all(o | {"metadata": o["metadata"] | EXPORTED, "status": {"ready": 1}} for o in OBJECTS),
            id="kubectl get",
        ),
    ],
)
def test_a_file_means_the_same_however_it_is_written(env, expected, content):
    result = plan_text(env, content)
    assert (result.stdout, result.stderr) == (expected, "")


def test_files_and_folders(env, expected, tmp_path):
    paths = [tmp_path / f"{index}.{'yml' if index % 2 else 'json'}" for index in range(len(OBJECTS))]
    for path, obj in zip(paths, OBJECTS, strict=True):
        path.write_text(json.dumps(obj))
    (tmp_path / "notes.txt").write_text("{")
    for arguments in (["-f", tmp_path], ["-f", *paths], [word for path in paths for word in ("-f", path)]):
        assert run(env, "plan", *arguments, "-o", "json").stdout == expected


def test_a_repeated_key_is_read_as_by_kubectl_and_pointed_out(env, expected):
    result = plan_text(env, SAMPLE.replace("numCores: 8", "numCores: 2\n      numCores: 8"))
    assert result.stdout == expected
    assert "line 46: numCores is given again" in result.stderr


CLUSTER = "stdin: ProxmoxCluster shop: spec"
BATCH = "stdin: ProxmoxMachineTemplate batch: "
DEPLOYMENT = "stdin: MachineDeployment batch: "
MISTAKES = [
    (
        "memoryMiB: 40960",
        "memoryMb: 40960",
        f"{BATCH}spec.template.spec.memoryMb: unknown field (did you mean memoryMiB?)",
    ),
    ("dnsServers", "dns_servers", f"{CLUSTER}.dns_servers: unknown field (did you mean dnsServers?)"),
    ("best-effort", "strict", "must be 'none', 'best-effort', 'restricted' or 'single-numa-node', not \"strict\""),
    (
        ": 90\n",
        ": 90%\n",
        f'{CLUSTER}.schedulerHints.memoryAdjustment: must be a whole number, not "90%" (leave out the %',
    ),
    ("40960", "${MEMORY:=2048}", f"{BATCH}spec.template.spec.memoryMiB: ${{MEMORY}} is not filled in"),
    ("[oak, elm, ash, yew]", "[${NODES}]", "stdin: line 17: ${NODES} is not filled in"),
    ("replicas: 3\n  template", "replicas: ${N}\n  template", f"{DEPLOYMENT}spec.replicas: ${{N}} is not filled in"),
    ("replicas: 3\n  template", "replica: 3\n  template", "spec.replica: unknown field (did you mean replicas?)"),
    ("replicas: 3\n  template", "replicas: 10001\n  template", "must be less than or equal to 10000, not 10001"),
    ("replicas: 3", "replicas: 6000", "ask for 12000 machines, and the limit is 10000"),
    ("name: batch}", "name: bath}", "there is no ProxmoxMachineTemplate bath in the files (did you mean batch?)"),
    ("      templateID: 800\n", "", f"{BATCH}spec.template.spec: needs either templateSelector"),
    ("198.51.100.5,", "198.51.100.55,", f"{CLUSTER}.controlPlaneEndpoint.host: 198.51.100.55 lies in"),
    ("kind: ProxmoxCluster\n", "kind: ProxmoxClutser\n", "kind: unknown kind (did you mean ProxmoxCluster?)"),
    ("kind: MachineDeployment", "kind: MachineDeployement", "(did you mean MachineDeployment?)"),
    ("v1alpha2", "v1beta1", "apiVersion: must be infrastructure.cluster.x-k8s.io/v1alpha1 or"),
    ("kind: Cluster", "Kind: Cluster", "stdin: document 1: kind: is required (is Kind meant?)"),
    ("  clusterName: shop\n  rep", "  clusterName: shoe\n  rep", "belongs to the cluster shoe, which is not among"),
    ("apiVersion: cluster", "apiVersion:\xa0cluster", "stdin: line 1: has a no-break space"),
    ("apiVersion: cluster", "```yaml\napiVersion: cluster", "stdin: line 1: is a Markdown fence"),
    ("      numCores", "\tnumCores", "stdin: line 45: is indented with a tab"),
]


@pytest.mark.parametrize(("right", "wrong", "message"), MISTAKES, ids=[case[1].strip()[:24] for case in MISTAKES])
def test_a_mistake_is_named(env, right, wrong, message):
    assert message in error_of(plan_text(env, SAMPLE.replace(right, wrong)))


def test_a_missing_template_is_named_after_the_plan_of_the_other_machines(env):
    result = plan_text(env, SAMPLE.replace("templateID: 800", "templateID: 801"))

    (line,) = result.stderr.splitlines()
    assert (result.exit_code, f"{BATCH}there is no VM 801" in line) == (2, True)
    assert [bool(host) for host in placed(result).values()] == [True] * 3 + [False] * 3


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("", "the manifests ask for no machine", id="empty"),
        pytest.param("- a", "must be a Kubernetes object, not a list", id="list"),
        pytest.param(LAB, "a lab file goes after --simulate", id="lab file"),
        pytest.param("a: caf\xe9 x".encode("latin-1"), "save it as UTF-8", id="Latin-1"),
        pytest.param(
            "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: m}, status: {conditions: 5}}",
            "status.conditions: must be a list, not 5",
            id="status",
        ),
        pytest.param("a: !!int x", "is not YAML or JSON", id="tag"),
        pytest.param("[" * 101 + "]" * 101, "deeper than the limit of 100", id="nesting"),
        pytest.param(nested_aliases("[*a{}]"), "deeper than the limit of 100", id="nesting by aliases"),
        pytest.param(nested_aliases("{{<<: *a{}}}"), "deeper than the limit of 100", id="nesting by merges"),
        pytest.param(nested_aliases("[" * 90 + "*a{}" + "]" * 90, 40), "deeper than the limit of 100", id="both"),
        pytest.param(ALIASES, "more than the limit of 1,000,000 values", id="aliases"),
        pytest.param("&a [*a]", "inside its own anchor", id="cycle"),
        pytest.param(b" " * (documents.MAX_FILE_MIB * 2**20 + 1), "larger than the limit of 32 MiB", id="size"),
    ],
)
def test_what_is_no_manifest_is_refused_before_proxmox_is_asked(content, message):
    assert message in error_of(plan_text({}, content))


def test_a_missing_file(tmp_path):
    path = tmp_path / "gone.yaml"
    assert error_of(run({}, "plan", "-f", path)) == f"cannot read {path}: No such file or directory"


def test_v1alpha1_is_converted(env):
    spec = {"sourceNode": "oak", "templateID": 800, "target": "ash", "network": {"default": {"bridge": "vmbr0"}}}
    old = an_object("ProxmoxMachine", "old", spec, "infrastructure.cluster.x-k8s.io/v1alpha1")
    assert placed(plan(env, [a_cluster(), old])) == {"old": "ash"}


def test_the_later_of_two_objects_with_one_name_counts(env):
    result = plan(env, [a_cluster(), a_template(allowedNodes=["oak"]), a_template(allowedNodes=["ash"])])
    assert placed(result) == {"nodes": "ash"}
    assert "replaces the one of that name" in result.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("memoryGiB: 96", "memoryGB: 96", "hosts[1].memoryGB: unknown field (did you mean memoryGiB?)"),
        ("cpus: 16,", "cpus: 16 threads,", 'hosts[2].cpus: must be a whole number, not "16 threads"'),
        ("host: elm", "host: elk", "guest 202 names host 'elk', which is not in hosts"),
        (LAB, SAMPLE, "is no lab file"),
    ],
    ids=["field", "number", "reference", "manifests"],
)
def test_a_mistake_in_a_lab_file_is_named(tmp_path, right, wrong, message):
    (path := tmp_path / "lab.yaml").write_text(LAB.replace(right, wrong))
    assert error_of(run({}, "hosts", "--simulate", path)).startswith(f"{path}: {message}")


@pytest.mark.parametrize("flavour", ["", "-dual-stack", "-external-creds", "-multiple-vlans"])
def test_capmox_templates_are_planned(env, flavour):
    values = {"PROXMOX_SOURCENODE": "oak", "TEMPLATE_VMID": 800, "ALLOWED_NODES": "[oak,elm,ash]"}
    values |= {"BOOT_VOLUME_DEVICE": "scsi0", "PROXMOX_URL": "u", "PROXMOX_TOKEN": "t", "PROXMOX_SECRET": "s"}
    result = plan(env, upstream.objects(f"capmox-templates/cluster-template{flavour}.yaml", **values))
    assert (result.exit_code, result.stderr) == (0, "")
    assert len(placed(result)) == 6


def test_json_may_escape_an_emoji(tmp_path):
    document = {"description": "ready \N{ROCKET}", "path": "C:\\ud83d\\ude80"}
    (file := tmp_path / "a.json").write_text(json.dumps(document))

    assert documents.read_documents(file, pytest.fail) == [document]
