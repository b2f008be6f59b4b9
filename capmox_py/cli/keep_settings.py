"""`capmox-py keep-settings`: the pod's init container."""

import os
from contextlib import closing


def keep_settings() -> None:
    """Move the variables that clusterctl was given into the controller's own Secret and ConfigMap."""
    from capmox_py.kube.client import Client
    from capmox_py.onboarding.settings import move_variables

    with closing(Client.connect(None)) as kube:
        move_variables(kube, os.environ.get("POD_NAMESPACE") or "default")
