import pytest

from capmox_py.webhooks.admission import AdmissionResult, review
from tests.api.builders import a_machine, as_template, nics

PROVIDER_ID = "proxmox://0a1b2c3d-0000-4000-8000-0123456789ab"
MISTAKES = {"found by the webhook": {"network": nics({"mtu": 1000})}, "let in by v1alpha1": {"memoryMiB": -8}}


def update(old, new):
    return review(new["kind"], {"oldObject": old, "object": new})


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_an_old_mistake_does_not_block_an_update(mistake):
    old = a_machine(**mistake)
    assert review("ProxmoxMachine", {"object": old}).problems
    assert update(old, old | {"metadata": {"finalizers": ["a"]}}) == AdmissionResult()
    assert update(old, a_machine(**mistake, providerID=PROVIDER_ID, virtualMachineID=100)) == AdmissionResult()


def test_a_new_mistake_beside_an_old_one_is_refused():
    verdict = update(a_machine(network=nics({"mtu": 1000})), a_machine(network=nics({"mtu": 1000, "linkMtu": 1})))
    assert verdict.problems == ["spec.network.networkDevices[0].linkMtu: must be at least 1280"]


@pytest.mark.parametrize(("tags", "allowed"), [(["b", "a"], True), (["a"], False), (["a", "b", "c"], False)])
def test_tags_may_only_be_reordered(tags, allowed):
    problems = update(a_machine(tags=["a", "b"]), a_machine(tags=tags)).problems
    assert problems == ([] if allowed else ["spec.tags: cannot be changed"])


def test_a_template_cannot_name_one_vm():
    template = as_template(a_machine(providerID=PROVIDER_ID, virtualMachineID=100))
    verdict = review("ProxmoxMachineTemplate", {"object": template})
    assert [line.partition(":")[0] for line in verdict.problems] == ["spec.template.spec.providerID"]
    assert [line.partition(":")[0] for line in verdict.warnings] == ["spec.template.spec.virtualMachineID"]


def test_spelling_out_a_default_does_not_change_a_template():
    assert update(as_template(a_machine()), as_template(a_machine(full=True))) == AdmissionResult()
