"""The files that `hack/generate` writes: CRDs and webhook registration as the pod needs them, and the reference."""

from pathlib import Path

import yaml

from capmox_py.api.base import Json
from capmox_py.api.crd import CONVERT_PATH, crds
from capmox_py.api.reference import field_reference
from capmox_py.webhooks.registration import validating_configuration

_NAMESPACE = "capmox-py-system"
_CA_INJECTION = {"cert-manager.io/inject-ca-from": f"{_NAMESPACE}/capmox-py-serving-cert"}


def generated_files() -> dict[str, str]:
    """Returns each file's text, by its path in the repository."""
    definitions = {f"{crd['spec']['names']['plural']}.yaml": crd for crd in crds(_service(CONVERT_PATH))}
    admission = validating_configuration(_service)
    for caller in (admission, *(crd for crd in definitions.values() if "conversion" in crd["spec"])):
        caller["metadata"]["annotations"] = _CA_INJECTION
    kustomization = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    return {
        **{f"config/crd/{name}": _yaml(crd) for name, crd in definitions.items()},
        "config/crd/kustomization.yaml": _yaml(kustomization | {"resources": list(definitions)}),
        "config/webhook/manifests.yaml": _yaml(admission),
        "docs/reference.md": field_reference(),
    }


def _service(path: str) -> Json:
    return {"service": {"namespace": _NAMESPACE, "name": "capmox-py-webhook-service", "path": path}}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _yaml(document: Json) -> str:
    return "# hack/generate writes this file.\n" + yaml.dump(document, Dumper=_Dumper, width=120)


if __name__ == "__main__":
    for name, text in generated_files().items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
