"""The table of endpoints, each with its parameters and declared privileges, and the request that a handler gets."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote

from capmox_py.lab.pve import schema
from capmox_py.lab.pve.access import Caller, Privileges
from capmox_py.lab.pve.datacenter import Datacenter
from capmox_py.lab.pve.errors import bad_parameters, forbidden
from capmox_py.lab.pve.guests import Guest
from capmox_py.lab.pve.spec import TaskType
from capmox_py.lab.pve.tasks import Task, Work

HOST = "/nodes/{node}"
VM = "/nodes/{node}/qemu/{vmid}"
_VARIABLE = re.compile(r"\{([\w-]+)\}")
_VARIABLES = {"node": schema.HOST, "vmid": schema.VMID, "storage": schema.STORAGE, "id": schema.CONFIG_ID}


@dataclass
class Request:
    datacenter: Datacenter
    caller: Caller
    params: dict[str, Any]
    entry_host: str
    file: bytes = b""

    @property
    def host(self) -> str:
        return str(self.params["node"])

    @property
    def vmid(self) -> int:
        return int(self.params["vmid"])

    @property
    def skiplock(self) -> bool:
        return bool(self.params.get("skiplock"))

    def vm(self) -> Guest:
        return self.datacenter.vm(self.host, self.vmid)

    def privileges(self, path: str) -> Privileges:
        return self.caller.privileges(path, self.datacenter.pool_of(path))

    def may(self, path: str, privileges: str) -> bool:
        """Returns whether the caller has one of `privileges`, which are joined by `|`."""
        held = self.privileges(path)
        return any(name in held for name in privileges.split("|"))

    def require(self, path: str, privileges: str) -> None:
        if not self.may(path, privileges):
            raise forbidden(f"{path}, {privileges}")

    def require_on_vm(self, privileges: str) -> None:
        self.require(f"/vms/{self.params['vmid']}", privileges)

    def refuse_unless_root(self, *names: str) -> None:
        for name in names:
            if self.params.get(name) and not self.caller.is_root:
                raise bad_parameters({name: "Only root may use this option."})

    def start_task(
        self, task_type: TaskType, body: Callable[[Task], Work], *, subject: str | None = None, host: str = ""
    ) -> Task:
        """Starts a task, by default on the host and the VM in the path. A clone's faults go by the new VM."""
        vmid = self.params.get("newid", self.params.get("vmid"))
        task_id = str(self.vmid) if subject is None else subject
        task = Task(host or self.host, task_type, task_id, self.caller.id, self.datacenter.timing.of_task(task_type))
        return self.datacenter.tasks.start(task, body, vmid)


Handler = Callable[[Request], object]
Needs = tuple[str, str] | Callable[[Request], None] | None
"""An ACL path with the request's variables and the privileges of which one is needed there, or a check of its own."""


@dataclass(frozen=True)
class Route:
    method: str
    template: str
    handler: Handler
    fields: schema.Fields
    needs: Needs
    protected: bool
    """Whether it takes one of the three workers of the host's pvedaemon."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        # A volume id has slashes of its own.
        return re.compile(_VARIABLE.sub("([^/]+)", self.template.replace("{volume}", "(.+)")) + "/?")

    def check_privileges(self, request: Request) -> None:
        if callable(self.needs):
            self.needs(request)
        elif self.needs:
            path, privileges = self.needs
            request.require(_VARIABLE.sub(lambda name: str(request.params.get(name[1], "")), path), privileges)


ROUTES: list[Route] = []


def route(
    method: str, template: str, fields: schema.Fields | None = None, *, needs: Needs = None, protected: bool = False
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        names = _VARIABLE.findall(template)
        variables = {name: schema.required(_VARIABLES.get(name, schema.TEXT)) for name in names}
        takes_worker = protected or method != "GET"
        ROUTES.append(Route(method, template, handler, {**variables, **(fields or {})}, needs, takes_worker))
        return handler

    return register


def on_vm(privileges: str) -> Needs:
    return "/vms/{vmid}", privileges


@lru_cache(maxsize=4096)
def find(method: str, path: str) -> tuple[Route | None, dict[str, str]]:
    """Returns the route for a path, and the path's variables, which callers must not change."""
    for candidate in ROUTES:
        if candidate.method == method and (match := candidate.pattern.fullmatch(path)):
            names = _VARIABLE.findall(candidate.template)
            return candidate, dict(zip(names, map(unquote, match.groups()), strict=True))
    return None, {}
