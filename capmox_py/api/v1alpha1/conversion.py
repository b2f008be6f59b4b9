"""Converts objects between v1alpha1 and v1alpha2, so that a round trip in either direction loses nothing."""

import json
from typing import Any

from capmox_py.api import names, schema
from capmox_py.api.base import Json
from capmox_py.api.kinds import MODELS
from capmox_py.api.v1alpha1 import stash
from capmox_py.api.v1alpha1.mapping import translate

# By version, the annotation that holds its stash while an object is in the other one. v1alpha2's has Cluster API's
# customary name, which the topology controller knows to disregard when it looks for changes.
_STASH_OF = {
    names.API_VERSION: names.CONVERSION_DATA_ANNOTATION,
    names.OLD_API_VERSION: f"{names.ANNOTATION_PREFIX}v1alpha1-data",
}


class ConversionError(ValueError):
    pass


def convert(obj: Json, to_api_version: str) -> Json:
    """Returns a copy of the object in that version. Its fields must have the types that its own schema asks for."""
    kind, from_api_version = obj.get("kind", ""), obj.get("apiVersion", "")
    for api_version in (from_api_version, to_api_version):
        if kind not in MODELS.get(api_version, ()):
            raise ConversionError(f"there is no kind {kind!r} in {api_version!r}")
    if from_api_version == to_api_version:
        return dict(obj)

    metadata = dict(obj.get("metadata") or {})
    annotations = dict(metadata.pop("annotations", None) or {})
    annotations.pop(_STASH_OF[from_api_version], None)
    source = _body(obj, kind, from_api_version)
    body = translate(source, kind, to_api_version)
    if stashed := annotations.pop(_STASH_OF[to_api_version], None):
        body = _restored(body, stashed, kind, from_api_version, to_api_version)

    lossy, original = stash.difference(translate(body, kind, from_api_version), source)
    if lossy != original:
        pair = {"lossy": lossy, "original": original}
        annotations[_STASH_OF[from_api_version]] = json.dumps(pair, separators=(",", ":"), sort_keys=True, default=str)
    if annotations:
        metadata["annotations"] = annotations
    return {"apiVersion": to_api_version, "kind": kind, "metadata": metadata, **body}


def _body(obj: Json, kind: str, api_version: str) -> Json:
    body = {key: obj.get(key) for key in ("spec", "status")}
    pruned: Json = schema.prune(body, schema.titled_schema(MODELS[api_version][kind]))
    return pruned


def _restored(body: Json, stashed: str, kind: str, from_api_version: str, to_api_version: str) -> Json:
    try:
        data: Any = json.loads(stashed)
        if "original" in data:
            lossy, original = data["lossy"], data["original"]
        else:  # CAPMOX stashes the whole object
            original = _body(data, kind, to_api_version)
            lossy = translate(translate(original, kind, from_api_version), kind, to_api_version)
        restored = _body(stash.restore(lossy, original, body), kind, to_api_version)
        translate(restored, kind, from_api_version)
    except (ValueError, LookupError, TypeError, AttributeError):
        # Anyone can edit an annotation, and one object that cannot be converted would fail every list of its kind.
        return body
    return restored
