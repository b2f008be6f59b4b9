from tests.controllers.conftest import controller_kubeconfig, logs, rig, stepped
from tests.sweeps.crashes import sweep
from tests.sweeps.replica import replicas

__all__ = ["controller_kubeconfig", "logs", "replicas", "rig", "stepped", "sweep"]
