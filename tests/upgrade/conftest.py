from tests.controllers.conftest import controller_kubeconfig, logs, rig

__all__ = ["controller_kubeconfig", "logs", "rig"]
