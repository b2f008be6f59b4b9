"""A stand-in for Cluster API's core, kubeadm and in-cluster IPAM controllers, as far as a provider can tell."""

from capmox_py.lab.core.core import Core
from capmox_py.lab.core.crds import core_crds, other_providers_crds

__all__ = ["Core", "core_crds", "other_providers_crds"]
