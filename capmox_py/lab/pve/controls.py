"""The calls under /simulator, which Proxmox does not have: the counts of calls, and `capmox-py lab host`."""

from collections.abc import Callable
from typing import Any

from werkzeug import Request, Response

from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import ApiError
from capmox_py.lab.pve.wire import json_response

SetHost = Callable[[str, Any], None]


def answer(datacenter: Datacenter, set_host: SetHost, http: Request) -> Response:
    try:
        match http.method, http.path:
            case "GET" | "DELETE", "/simulator/calls":
                calls = datacenter.calls
                report = {"total": calls.total, "calls": calls.counts, "peakInFlight": calls.peak_in_flight}
                if http.method == "DELETE":
                    calls.clear()
                return json_response(200, report)
            case "PUT", "/simulator/host":
                datacenter.access.authenticate(http.headers.get("Authorization", ""), "", None)
                set_host(http.form.get("name", ""), http.form.get("state", ""))
                return json_response(200, {})
    except ApiError as error:
        return json_response(error.status, {"message": error.message})
    except ValueError as error:
        return json_response(400, {"message": str(error)})
    return json_response(404, {"message": f"the simulator has no {http.method} {http.path}"})
