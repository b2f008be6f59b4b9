"""The call behind `capmox-py lab host`. Proxmox has nothing like it."""

from collections.abc import Callable
from typing import Any

import flask

from capmox_py.lab.pve.access import Access
from capmox_py.lab.pve.errors import ApiError


def add_controls(app: flask.Flask, access: Access, set_host: Callable[[str, Any], None]) -> None:
    @app.put("/simulator/host")
    def change_host() -> tuple[dict[str, str], int]:
        """Takes the form fields `name` and `state`, and any of the simulator's tokens."""
        form = flask.request.form
        try:
            access.authenticate(flask.request.headers.get("Authorization", ""), "", None)
            set_host(form.get("name", ""), form.get("state", ""))
        except ApiError as error:
            return {"message": error.message}, error.status
        except ValueError as error:
            return {"message": str(error)}, 400
        return {}, 200
