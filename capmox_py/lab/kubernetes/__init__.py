"""A real Kubernetes API on loopback: etcd, kube-apiserver and the garbage collector, without nodes."""

from capmox_py.lab.kubernetes.errors import LabError
from capmox_py.lab.kubernetes.server import ApiServer
from capmox_py.lab.kubernetes.webhooks import Webhooks

__all__ = ["ApiServer", "LabError", "Webhooks"]
