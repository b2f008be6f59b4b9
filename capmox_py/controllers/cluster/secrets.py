"""A cluster's credentials, and the hold on their Secret that lets it outlive the cluster's last machine."""

import base64

from capmox_py.api import names
from capmox_py.controllers.settings import Settings
from capmox_py.kube.client import Client
from capmox_py.kube.objects import Key, Object, dig, finalizers_of, is_deleting, key_of, owner_reference, owners_of
from capmox_py.kube.resources import SECRET
from capmox_py.proxmox import credentials
from capmox_py.proxmox.credentials import Credentials
from capmox_py.proxmox.errors import BadCredentials

# On a ProxmoxCluster: the Secret that it holds, so that we can let go when `credentialsRef` changes.
HELD_SECRET_ANNOTATION = names.ANNOTATION_PREFIX + "held-secret"


def secret_key(proxmox_cluster: Object) -> Key | None:
    reference = dig(proxmox_cluster, "spec", "credentialsRef", default={})
    namespace = reference.get("namespace") or key_of(proxmox_cluster).namespace
    return Key(namespace, reference["name"]) if reference.get("name") else None


def read_secret(kube: Client, proxmox_cluster: Object, settings: Settings) -> Object | None:
    """None for a cluster that uses the controller's own login."""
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


def credentials_in(secret: Object | None, settings: Settings) -> Credentials:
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


def hold(kube: Client, secret: Object, proxmox_cluster: Object) -> None:
    """The owner reference is what makes `clusterctl move` take the Secret along. It cannot cross namespaces."""
    if is_deleting(secret):
        return  # it takes no new finalizer
    finalizers, owners = finalizers_of(secret), owners_of(secret)
    if names.SECRET_FINALIZER not in finalizers:
        finalizers.append(names.SECRET_FINALIZER)
    if key_of(secret).namespace == key_of(proxmox_cluster).namespace and not _is_owner(proxmox_cluster, owners):
        owners.append(owner_reference(proxmox_cluster, controller=False))
    _write(kube, secret, finalizers, owners)


def release(kube: Client, key: Key, proxmox_cluster: Object, *, others_hold_it: bool) -> None:
    """As in CAPMOX, a Secret goes with the last cluster that uses it. One that a cluster merely gives up stays."""
    secret = kube.find(SECRET, key)
    if secret is None:
        return
    finalizers, owners = finalizers_of(secret), owners_of(secret)
    if not others_hold_it:
        finalizers = [finalizer for finalizer in finalizers if finalizer != names.SECRET_FINALIZER]
    if others_hold_it or secret_key(proxmox_cluster) != key:
        owners = [owner for owner in owners if not _is_owner(proxmox_cluster, [owner])]
    _write(kube, secret, finalizers, owners)


def _is_owner(obj: Object, owners: list[Object]) -> bool:
    return any(owner["uid"] == obj["metadata"]["uid"] for owner in owners)


def _write(kube: Client, secret: Object, finalizers: list[str], owners: list[Object]) -> None:
    if (finalizers, owners) != (finalizers_of(secret), owners_of(secret)):
        patch = {"metadata": {"finalizers": finalizers, "ownerReferences": owners}}
        kube.patch(SECRET, key_of(secret), patch, resource_version=secret["metadata"]["resourceVersion"])
