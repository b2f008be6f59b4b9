"""Tells the API server where the admission webhooks are."""

from collections.abc import Callable

from capmox_py.api import names
from capmox_py.api.base import Json
from capmox_py.api.kinds import MODELS, plural

# CAPMOX's paths, so that a registration that it left behind reaches the same checks.
VALIDATE_PATHS = {
    kind: f"/validate-{names.GROUP.replace('.', '-')}-{names.VERSION}-{kind.lower()}"
    for kind in MODELS[names.API_VERSION]
}

# Only specs are judged. So a write of labels or finalizers costs no call, and works while no replica is up.
_SPEC_CHANGES = {
    "name": "spec-changes",
    "expression": "oldObject == null || object.metadata.generation != oldObject.metadata.generation",
}


def validating_configuration(client_config_for_path: Callable[[str], Json]) -> Json:
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "capmox-py-validating-webhook-configuration"},
        "webhooks": [
            {
                "name": f"validation.{kind.lower()}.{names.GROUP}",
                "clientConfig": client_config_for_path(path),
                "rules": [
                    {
                        "apiGroups": [names.GROUP],
                        "apiVersions": [names.VERSION],
                        "resources": [plural(kind)],
                        "operations": ["CREATE", "UPDATE"],
                    }
                ],
                "matchConditions": [_SPEC_CHANGES],
                "matchPolicy": "Equivalent",  # v1alpha1 objects arrive converted
                "failurePolicy": "Fail",
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
            }
            for kind, path in VALIDATE_PATHS.items()
        ],
    }
