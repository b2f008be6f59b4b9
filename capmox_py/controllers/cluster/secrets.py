"""A cluster's credentials, and the hold on their Secret that lets it outlive the cluster's last machine."""

import base64

from capmox_py.api import names
from capmox_py.controllers.cache import cluster_key
from capmox_py.controllers.context import Context
from capmox_py.controllers.owners import is_owned_by
from capmox_py.controllers.settings import Settings
from capmox_py.kube.client import Client
from capmox_py.kube.errors import Forbidden
from capmox_py.kube.objects import (
    Key,
    Object,
    annotations_of,
    dig,
    finalizers_of,
    is_deleting,
    key_of,
    owner_reference,
    owners_of,
)
from capmox_py.kube.patches import merge_patch
from capmox_py.kube.resources import SECRET
from capmox_py.proxmox import credentials
from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import BadCredentials

# On a ProxmoxCluster: the Secret that it holds, so that it can let go when `credentialsRef` changes.
_HELD_ANNOTATION = names.ANNOTATION_PREFIX + "held-secret"


def secret_key(proxmox_cluster: Object) -> Key | None:
    reference = dig(proxmox_cluster, "spec", "credentialsRef", default={})
    namespace = reference.get("namespace") or key_of(proxmox_cluster).namespace
    return Key(namespace, reference["name"]) if reference.get("name") else None


def connect(context: Context, obj: Object) -> Object | None:
    """Binds the cluster to its credentials, or to the reason why it has none. Returns their Secret."""
    secret = None
    try:
        secret = _read_secret(context.kube, obj, context.settings)
        context.connections.bind(key_of(obj), _credentials_in(secret, context.settings))
    except BadCredentials as error:
        context.connections.bind(key_of(obj), error)
    except Forbidden as error:
        context.connections.bind(key_of(obj), BadCredentials(error.message))
    return secret


def _read_secret(kube: Client, proxmox_cluster: Object, settings: Settings) -> Object | None:
    """Returns None for a cluster that uses the controller's own login."""
    key = secret_key(proxmox_cluster)
    if key is None:
        return None
    if key.namespace != key_of(proxmox_cluster).namespace and not settings.allow_cross_namespace_credentials:
        raise BadCredentials(
            f"the Secret {key} is in another namespace; move it, or run the controller with "
            "--allow-cross-namespace-credentials"
        )
    if secret := kube.find(SECRET, key):
        return secret
    raise BadCredentials(f"the Secret {key} does not exist; create it with the keys url, token and secret")


def _credentials_in(secret: Object | None, settings: Settings) -> Credentials:
    if secret is None:
        if found := credentials.from_environment(settings.environment):
            return found
        raise BadCredentials("no Proxmox is named: set spec.credentialsRef, or give the controller PROXMOX_URL")
    encoded = dig(secret, "data", default={})
    data = {key: base64.b64decode(value).decode("utf-8-sig", "replace") for key, value in encoded.items()}
    try:
        found = credentials.from_secret(data, settings.environment)
    except BadCredentials as error:
        raise BadCredentials(f"the Secret {key_of(secret)}: {error}") from error
    if settings.only_proxmox and {str(url) for url in found.urls} != {settings.only_proxmox}:
        raise BadCredentials(
            f"the Secret {key_of(secret)} leads away from this lab's simulated Proxmox at {settings.only_proxmox}; "
            "remove credentialsRef, or use `capmox-py lab --real`"
        )
    return found


def hold(context: Context, obj: Object, secret: Object | None) -> Object:
    """Gives the cluster and its Secret their finalizers, and returns the cluster.

    The Secret is named before it is held, so that a crash leaves no finalizer that nobody would remove.
    """
    held = _held_secret(obj)
    if held and held != secret_key(obj):
        _release(context, obj, held)
        held = None
    old = {"finalizers": finalizers_of(obj), "annotations": annotations_of(obj)}
    new = {
        "finalizers": list(dict.fromkeys([*finalizers_of(obj), names.CLUSTER_FINALIZER])),
        "annotations": annotations_of(obj) | {_HELD_ANNOTATION: str(key_of(secret) if secret else held or "") or None},
    }
    obj = context.cache.proxmox_clusters.patch(
        obj, merge_patch({"metadata": old}, {"metadata": new}), precondition=True
    )
    if secret and not is_deleting(secret):  # one that is being deleted takes no new finalizer
        owners = owners_of(secret)
        # The owner reference is what makes `clusterctl move` take the Secret along. It cannot cross namespaces.
        if key_of(secret).namespace == key_of(obj).namespace and not is_owned_by(secret, obj):
            owners.append(owner_reference(obj, controller=False))
        _write(context.kube, secret, list(dict.fromkeys([*finalizers_of(secret), names.SECRET_FINALIZER])), owners)
    return obj


def release_held(context: Context, obj: Object) -> None:
    """Lets go of a deleted cluster's Secret. CAPMOX held one in the cluster's namespace without naming it."""
    named = secret_key(obj)
    if key := _held_secret(obj) or (named if named and named.namespace == key_of(obj).namespace else None):
        _release(context, obj, key)


def _release(context: Context, obj: Object, key: Key) -> None:
    """Ends the hold. As in CAPMOX, a Secret goes with its last cluster, but one that a cluster gives up stays."""
    others = (other for other in context.cache.proxmox_clusters.list() if key_of(other) != key_of(obj))
    is_needed = any(secret_key(other) == key and _needs_credentials(context, other) for other in others)
    if (secret := context.kube.find(SECRET, key)) is None:
        return
    finalizers, owners = finalizers_of(secret), owners_of(secret)
    if not is_needed:
        finalizers = [finalizer for finalizer in finalizers if finalizer != names.SECRET_FINALIZER]
    if is_needed or secret_key(obj) != key:
        owners = [owner for owner in owners if owner["uid"] != obj["metadata"]["uid"]]
    _write(context.kube, secret, finalizers, owners)


def _needs_credentials(context: Context, obj: Object) -> bool:
    """Returns False for a deleted cluster without VMs. Two that go together must not each leave it to the other."""
    informers = context.cache.proxmox_machines, context.cache.leftovers
    has_vms = any(each.count_by_index("cluster", cluster_key(obj)) for each in informers)
    return names.CLUSTER_FINALIZER in finalizers_of(obj) and (not is_deleting(obj) or has_vms)


def _held_secret(obj: Object) -> Key | None:
    """Returns the Secret that the annotation names. A user who edits it can only drop a hold that no cluster needs."""
    namespace, _, name = annotations_of(obj).get(_HELD_ANNOTATION, "").partition("/")
    return Key(namespace, name) if namespace and name else None


def _write(kube: Client, secret: Object, finalizers: list[str], owners: list[Object]) -> None:
    if (finalizers, owners) != (finalizers_of(secret), owners_of(secret)):
        patch = {"metadata": {"finalizers": finalizers, "ownerReferences": owners}}
        kube.patch(SECRET, key_of(secret), patch, resource_version=secret["metadata"]["resourceVersion"])
