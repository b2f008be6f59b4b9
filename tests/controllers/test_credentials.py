"""A wrong login gives a condition that names the cause, and correcting it heals the cluster without a restart."""

import pytest

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube.objects import Key
from capmox_py.kube.resources import NAMESPACE, SECRET
from capmox_py.lab.pve import PRIVILEGES
from tests.controllers.rig import a_lab, a_template
from tests.waiting import eventually

VM_ADMIN = [privilege for privilege in PRIVILEGES[9] if privilege.startswith("VM.")]
POOL_SCOPED = {  # the least that CAPMOX's guide asks for
    "/": ["Sys.Audit"],
    "/pool/k8s": VM_ADMIN,
    "/vms/9000": ["VM.Audit", "VM.Clone"],
    "/sdn/zones/localnetwork/vmbr0": ["SDN.Audit", "SDN.Use"],
    "/storage/local": [
        "Datastore.Allocate",
        "Datastore.AllocateSpace",
        "Datastore.AllocateTemplate",
        "Datastore.Audit",
    ],
    "/storage/ceph": ["Datastore.AllocateSpace"],
}


@pytest.mark.servers
def test_each_mistake_in_a_secret_is_named_and_the_right_one_heals(rig):
    rig.start(environment={})
    rig.cluster()
    rig.reaches("CredentialsNotFound", "c", resource=PROXMOX_CLUSTER, saying="set spec.credentialsRef")
    rig.patch("c", {"spec": {"credentialsRef": {"name": "login"}}}, PROXMOX_CLUSTER)
    rig.reaches("CredentialsNotFound", rig.machine(), saying="/login does not exist")

    dead_url = rig.pve.url_of("pve3")
    rig.pve.set_host("pve3", "offline")
    mistakes = [
        ({"token": "capmox@pve"}, "CredentialsNotFound", "user@realm!name"),
        ({"secret": "wrong"}, "ProxmoxUnauthorized", "rejects the login capmox@pve!lab"),
        ({"root_ca": None}, "CertificateNotTrusted", "pve-root-ca.pem"),
        ({"url": dead_url}, "ProxmoxUnreachable", f"cannot connect to {dead_url}"),
    ]
    for keys, reason, advice in mistakes:
        rig.credentials("login", rig.pve.env(), **keys)
        rig.reaches(reason, "c", resource=PROXMOX_CLUSTER, saying=advice)
        rig.reaches(reason, saying=advice)

    rig.credentials("login", rig.pve.env(), root_ca=None, insecure="true\n", url=f"{rig.pve.url}/api2/json/\n")
    rig.provisioned()


def test_a_missing_privilege_and_a_missing_template_are_named_and_heal(rig):
    rig.start(a_lab(guests=[]), controller=False)
    env = rig.pve.add_token("ci@pve!a", {"/": [privilege for privilege in PRIVILEGES[9] if privilege != "VM.Clone"]})
    rig.start_controller(environment=env)
    rig.cluster()
    rig.reaches("TemplateNotFound", rig.machine(), saying="9000")

    rig.pve.add_guest(**a_template())
    rig.reaches("MissingPrivilege", saying="ci@pve!a lacks VM.Clone on /vms/9000")
    rig.pve.add_token("ci@pve!a")
    rig.provisioned()


def test_a_revoked_token_troubles_only_its_own_cluster_until_it_is_replaced(rig):
    rig.start()
    rig.cluster("a", credentialsRef=rig.credentials("a", rig.pve.add_token("a@pve!ctl")))
    rig.cluster("b")
    rig.joined(rig.machine("old", "a"))
    held = rig.pve.faults.hold_task("qmclone")
    rig.machine("new", "a")
    held.wait()
    rig.pve.revoke_token("a@pve!ctl")

    rig.reaches("ProxmoxUnauthorized", "a", resource=PROXMOX_CLUSTER)
    rig.provisioned(rig.machine("other", "b"))
    held.release()
    assert rig.condition("old")["status"] == "True"  # or a MachineHealthCheck would replace the whole cluster

    rig.credentials("a", rig.pve.add_token("a@pve!new"))
    rig.all_provisioned(3)
    assert len(rig.writes("clone")) == 3


def test_no_access_to_the_guests_is_noticed_under_a_grant_on_everything(rig):
    rig.start(controller=False)
    rig.start_controller(environment=rig.pve.add_token("k8s@pve!ctl", {"/": PRIVILEGES[9], "/vms": []}))
    rig.cluster()
    rig.reaches("GuestsHidden", "c", type="InventoryComplete", resource=PROXMOX_CLUSTER)


def test_a_token_that_is_scoped_to_a_pool_provisions_and_deletes(rig):
    rig.start(a_lab(pools=["k8s"]), controller=False)
    rig.start_controller(environment=rig.pve.add_token("k8s@pve!ctl", POOL_SCOPED))
    rig.pve.add_guest(100, "pve1", {"name": "hidden"})
    rig.pve.faults.before("POST", "*/clone", lambda _: rig.pve.add_guest(101, "pve2", {"name": "quick"}))
    rig.pve.faults.after("GET", "*/tasks/*qmdestroy*/status", lambda _: rig.pve.add_guest(102, "pve3", {"name": "m"}))
    rig.cluster()
    rig.reaches("GuestsHidden", "c", type="InventoryComplete", resource=PROXMOX_CLUSTER, saying="memory check")

    rig.joined(rig.machine(pool="k8s", vmIDRange={"start": 100, "end": 110}))
    assert (rig.vm().vmid, rig.vm().pool) == (102, "k8s")
    rig.delete()
    rig.gone()
    rig.assert_nothing_left(but=[100, 101, 102])
    assert {write.vmid for write in rig.writes()} == {102}

    rig.pve.add_token("k8s@pve!ctl", POOL_SCOPED | {"/vms": ["VM.Audit"]})
    rig.reaches("AllGuestsVisible", "c", type="InventoryComplete", resource=PROXMOX_CLUSTER)


def test_a_clone_that_could_not_join_its_pool_is_not_taken_for_a_stranger(rig):
    rig.start(a_lab(pools=["k8s"]), controller=False)
    rig.start_controller(environment=rig.pve.add_token("k8s@pve!ctl", POOL_SCOPED))
    rig.pve.faults.fail_task("qmclone", "cfs-lock 'file-user_cfg' error: got lock request timeout", stage="moved")
    rig.cluster(allowedNodes=["pve2"])

    rig.reaches("OwnershipUnproven", rig.machine(pool="k8s"), saying="VMID 100")
    assert len(rig.writes("clone")) == 1


def test_a_vm_that_has_left_our_sight_is_not_taken_for_gone(rig):
    rig.start(a_lab(pools=["k8s"]), controller=False)
    rig.start_controller(environment=rig.pve.add_token("k8s@pve!ctl", POOL_SCOPED))
    rig.cluster()
    rig.joined(rig.machine(pool="k8s"))
    rig.pve.set_pool(100, None)

    rig.delete()
    rig.reaches("OwnershipUnproven", saying="Grant VM.Audit on /vms/100")
    rig.pve.set_pool(100, "k8s")
    rig.gone()
    rig.assert_nothing_left()


@pytest.mark.parametrize("allowed", [False, True])
def test_a_secret_in_another_namespace_needs_the_flag(rig, allowed):
    rig.start(environment={}, allow_cross_namespace_credentials=allowed)
    rig.credentials("login", rig.pve.env())
    key = Key(f"{rig.namespace}-vault", "login")
    rig.kube.create(NAMESPACE, {"metadata": {"name": key.namespace}})
    rig.kube.create(SECRET, {"metadata": key._asdict(), "data": rig.get("login", SECRET)["data"]})
    rig.cluster(credentialsRef=key._asdict())

    if allowed:
        rig.reaches("Provisioned", "c", resource=PROXMOX_CLUSTER)
    else:
        rig.reaches("CredentialsNotFound", "c", resource=PROXMOX_CLUSTER, saying="--allow-cross-namespace-credentials")
    metadata = rig.kube.get(SECRET, key)["metadata"]
    assert (metadata.get("ownerReferences"), "finalizers" in metadata) == (None, allowed)


def test_a_secret_is_held_for_as_long_as_a_cluster_uses_it(rig):
    rig.start()
    for name in "ab":
        rig.cluster(name, credentialsRef=rig.credentials("shared", rig.pve.env()))

    def hold():
        metadata = rig.get("shared", SECRET)["metadata"]
        return sorted(owner["name"] for owner in metadata.get("ownerReferences", [])), metadata.get("finalizers")

    eventually(lambda: hold() == (["a", "b"], [names.SECRET_FINALIZER]))
    rig.delete("a", PROXMOX_CLUSTER)
    eventually(lambda: hold() == (["b"], [names.SECRET_FINALIZER]))
    rig.patch("b", {"spec": {"credentialsRef": None}}, PROXMOX_CLUSTER)
    eventually(lambda: hold() == ([], None))
