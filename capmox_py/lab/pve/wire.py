"""HTTP as pveproxy speaks it: how parameters and uploads are read, and how answers and errors are written."""

import gzip
import json
import re
from typing import Any
from urllib.parse import unquote_plus

from werkzeug import Request, Response
from werkzeug.sansio.multipart import Data, Epilogue, Field, File, MultipartDecoder

from capmox_py.lab.pve.errors import ApiError

RESET = 444
"""Never sent: the server resets the connection in place of an answer with this status."""
_MAX_BODY_BYTES = 512 * 1024
_UPLOAD_FIELDS = ["content", "checksum-algorithm", "checksum"]


def read(request: Request) -> tuple[dict[str, Any], bytes]:
    """Returns a request's parameters, and the file if it is an upload."""
    body = request.get_data()
    if "chunked" in request.headers.get("Transfer-Encoding", ""):
        raise ApiError("chunked transfer encoding not supported", 501)
    if body and request.method not in ("POST", "PUT"):
        raise ApiError(f"Unexpected content for method '{request.method}'", 501)
    query = _read_form(request.query_string)
    if request.mimetype == "multipart/form-data":
        params, file = _read_upload(body, request.mimetype_params.get("boundary", ""))
        return params | query, file
    if len(body) > _MAX_BODY_BYTES:
        raise ApiError("for data too large", 501)
    return (_read_json(body) if body and request.is_json else _read_form(body)) | query, b""


def _read_form(data: bytes) -> dict[str, Any]:
    values: dict[str, list[str]] = {}
    for pair in re.findall(r"[^&;]+", data.decode(errors="replace")):
        key, _, value = pair.partition("=")
        values.setdefault(unquote_plus(key), []).append(unquote_plus(value))
    return {key: given if len(given) > 1 else given[0] for key, given in values.items()}


def _read_json(body: bytes) -> dict[str, Any]:
    try:
        return {key: value for key, value in (json.loads(body) or {}).items() if value is not None}
    except (ValueError, AttributeError):
        raise ApiError("malformed JSON string") from None


def _read_upload(body: bytes, boundary: str) -> tuple[dict[str, Any], bytes]:
    """Reads a multipart body. Proxmox takes the parts in one order only, and stops at the file."""
    params: dict[str, Any] = {}
    expected = _UPLOAD_FIELDS
    for part, content in _parts(body, boundary):
        if part.name in expected:
            params[part.name] = content.decode(errors="replace")
            expected = expected[expected.index(part.name) + 1 :]
        elif part.name in _UPLOAD_FIELDS:
            raise ApiError(f"wrong Content-Disposition 'form-data; name=\"{part.name}\"' in multipart")
        elif part.name != "filename":
            raise ApiError(f"wrong field name '{part.name}' for file upload, expected 'filename'")
        elif isinstance(part, File) and "Content-Type" in part.headers:
            return params | {"filename": part.filename}, bytes(content)
    raise ApiError("upload failed - no file in the request")


def _parts(body: bytes, boundary: str) -> list[tuple[Field | File, bytearray]]:
    decoder = MultipartDecoder(boundary.encode())
    decoder.receive_data(body)
    decoder.receive_data(None)
    parts: list[tuple[Field | File, bytearray]] = []
    try:
        while not isinstance(event := decoder.next_event(), Epilogue):
            if isinstance(event, Field | File):
                parts.append((event, bytearray()))
            elif isinstance(event, Data):
                parts[-1][1].extend(event.data)
    except ValueError:
        raise ApiError("upload failed - malformed multipart body") from None
    return parts


def success(data: object) -> Response:
    return json_response("200 OK", {"data": data})


def failure(error: ApiError) -> Response:
    """Returns an error's answer, with its first line as the reason phrase. The proxy's own refusals have no body."""
    reason = re.split(r"[\r\n]", error.message)[0].encode().decode("latin-1")
    status = f"{error.status} {reason}"
    if (error.status == 401 and error.message != "authentication failure") or error.status >= 595:
        return Response(status=status)
    details = {"errors": error.errors} if error.errors else {}
    return json_response(status, {"data": None, "message": f"{error.message}\n", **details})


def reset() -> Response:
    return Response(status=RESET)


def compress(response: Response, request: Request) -> Response:
    if len(response.data) > 1024 and request.accept_encodings["gzip"]:
        response.data = gzip.compress(response.data, compresslevel=1)
        response.content_encoding = "gzip"
    return response


def json_response(status: int | str, body: object) -> Response:
    text = json.dumps(body, separators=(",", ":"))
    return Response(text, status, content_type="application/json;charset=UTF-8")
