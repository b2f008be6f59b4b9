"""Reading and stopping tasks. Only the host that a UPID names knows it."""

import re

from capmox_py.lab.pve import properties
from capmox_py.lab.pve.errors import bad_parameters
from capmox_py.lab.pve.routing import HOST, Request, route
from capmox_py.lab.pve.schema import FLAG, TEXT, VMID, choice, integer, named
from capmox_py.lab.pve.statistics import Row
from capmox_py.lab.pve.tasks import Task

_UPID = re.compile(r"UPID:[\w-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s]+:[^:\s]*:(?P<user>[^:\s]+):")
_PAGE = {"start": integer(0), "limit": integer(0)}
_FILTERS = {
    "source": choice("archive active all"),
    "vmid": VMID,
    "typefilter": TEXT,
    "userfilter": TEXT,
    "statusfilter": named("ok|error|warning|unknown", "invalid status '{}'", many=True),
    "since": integer(),
    "until": integer(),
    "errors": FLAG,
}
_RECENT_PER_HOST = 25


def _owns(request: Request, user: str) -> bool:
    """Returns whether the caller owns that user's task. Users own their tokens' tasks, but a token only its own."""
    return request.caller.id in (user, user.partition("!")[0])


def _find(request: Request, privilege: str) -> Task:
    upid = _UPID.fullmatch(request.params["upid"])
    if not upid:
        raise bad_parameters({"upid": "unable to parse worker upid"})
    if not _owns(request, upid["user"]):
        request.require(f"/nodes/{request.host}", privilege)
    if task := request.datacenter.tasks.by_host[request.host].get(upid[0]):
        return task
    raise bad_parameters({"upid": "no such task"})


def _row(task: Task) -> Row:
    user, _, token = task.caller.partition("!")
    return {
        "upid": task.upid,
        "node": task.host,
        "pid": task.pid,
        "pstart": task.pstart,
        "starttime": task.started_at,
        "type": task.type,
        "id": task.id,
        "user": user,
        **({"tokenid": token} if token else {}),
    }


def _listed(task: Task) -> Row:
    return _row(task) | (
        {"status": task.exit_status, "endtime": task.ended_at} if task.ended_at else {"status": "RUNNING"}
    )


def _page(request: Request, rows: list[Row]) -> list[Row]:
    return rows[request.params.get("start", 0) :][: request.params.get("limit", 50) or None]


@route("GET", f"{HOST}/tasks/{{upid}}/status", protected=True)
def status(request: Request) -> object:
    task = _find(request, "Sys.Audit")
    return _row(task) | (
        {"status": "stopped", "exitstatus": task.exit_status} if task.ended_at else {"status": "running"}
    )


@route("GET", f"{HOST}/tasks/{{upid}}/log", _PAGE, protected=True)
def log(request: Request) -> object:
    lines = _find(request, "Sys.Audit").log or ["no content"]
    return _page(request, [{"n": number, "t": line} for number, line in enumerate(lines, 1)])


@route("DELETE", f"{HOST}/tasks/{{upid}}")
def stop(request: Request) -> None:
    request.datacenter.tasks.interrupt(_find(request, "Sys.Modify"))


@route("GET", f"{HOST}/tasks", _PAGE | _FILTERS)
def host_tasks(request: Request) -> object:
    sees_all = request.may(f"/nodes/{request.host}", "Sys.Audit")
    newest_first = reversed(request.datacenter.tasks.by_host[request.host].values())
    visible = (task for task in newest_first if sees_all or _owns(request, task.caller))
    return _page(request, [_listed(task) for task in visible if _passes(task, request.params)])


def _passes(task: Task, params: Row) -> bool:
    outcomes = {"OK": "ok", "WARNINGS": "warning", "unexpected status": "unknown", "": "unknown"}
    outcome = outcomes.get((task.exit_status or "").partition(":")[0], "error")
    return (
        params.get("source", "archive") in ("all", "archive" if task.ended_at else "active")
        and str(params.get("vmid", task.id)) == task.id
        and params.get("typefilter", task.type) == task.type
        and params.get("userfilter", "").lower() in task.caller.lower()
        and params.get("since", 0) <= task.started_at <= params.get("until", task.started_at)
        and outcome in properties.split_list(params.get("statusfilter", outcome).lower())
        and not (params.get("errors") and outcome == "ok")
    )


@route("GET", "/cluster/tasks")
def cluster_tasks(request: Request) -> object:
    """Lists recent tasks. The filter drops a token's name, so without Sys.Audit a token sees not even its own."""
    tasks = list(request.datacenter.tasks.running)
    for known in request.datacenter.tasks.by_host.values():
        tasks += [task for task in known.values() if task.ended_at][-_RECENT_PER_HOST:]
    sees_all = request.may("/", "Sys.Audit")
    rows = (_listed(task) if task.ended_at else _row(task) for task in tasks)
    return [row for row in rows if sees_all or row["user"] == request.caller.id]
