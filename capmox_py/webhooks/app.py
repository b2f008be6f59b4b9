"""The webhooks' HTTP side: unwraps the API server's reviews and wraps the answers."""

from functools import partial
from http import HTTPStatus
from typing import Any, Generic, TypeVar

import flask
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from capmox_py.api.base import Json
from capmox_py.api.crd import CONVERT_PATH
from capmox_py.api.v1alpha1.conversion import ConversionError, convert
from capmox_py.api.validation import describe
from capmox_py.webhooks import admission
from capmox_py.webhooks.registration import VALIDATE_PATHS

# A list is converted in one request. This holds some 10,000 machines with their managed fields.
MAX_BODY_MIB = 64

_Request = TypeVar("_Request")


class _AdmissionRequest(BaseModel):
    uid: str
    object: Json
    oldObject: Json | None = None
    dryRun: bool | None = None


class _ConversionRequest(BaseModel):
    uid: str
    desiredAPIVersion: str
    objects: list[Json]


class _Review(BaseModel, Generic[_Request]):
    request: _Request


def create_app() -> flask.Flask:
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_MIB * 2**20
    app.add_url_rule(CONVERT_PATH, view_func=_convert, methods=["POST"])
    for kind, path in VALIDATE_PATHS.items():
        app.add_url_rule(path, endpoint=kind, view_func=partial(_validate, kind), methods=["POST"])
    app.register_error_handler(ValidationError, _bad_review)
    app.register_error_handler(RequestEntityTooLarge, _too_large)
    return app


def _convert() -> Json:
    request = _Review[_ConversionRequest].model_validate_json(flask.request.get_data()).request
    response: Json = {"uid": request.uid, "result": {"status": "Success"}}
    try:
        response["convertedObjects"] = [convert(obj, request.desiredAPIVersion) for obj in request.objects]
    except ConversionError as error:
        response["result"] = {"status": "Failure", "message": str(error)}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response}


def _validate(kind: str) -> Json:
    request = _Review[_AdmissionRequest].model_validate_json(flask.request.get_data()).request
    result = admission.review(kind, dict(request))
    response: Json = {"uid": request.uid, "allowed": not result.problems, "warnings": result.warnings}
    if result.problems:
        # With the reason Invalid, kubectl would print only the status's `details`, not this message.
        response["status"] = {"code": HTTPStatus.BAD_REQUEST, "message": "; ".join(result.problems)}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def _bad_review(error: ValidationError) -> tuple[Any, int]:
    return {"message": f"not a review: {'; '.join(describe(error))}"}, HTTPStatus.BAD_REQUEST


def _too_large(_: HTTPException) -> tuple[Any, int]:
    return {"message": f"a review may have at most {MAX_BODY_MIB} MiB"}, HTTPStatus.REQUEST_ENTITY_TOO_LARGE
