"""Reads a lab file, and checks that the simulator is installed."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from capmox_py.cli.errors import CommandError
from capmox_py.cli.output import complain

if TYPE_CHECKING:
    from capmox_py.lab.pve import LabSpec


def require_lab_extra() -> None:
    if not (find_spec("trustme") and find_spec("rattler")):
        raise CommandError(
            "this needs the lab extra; install it with `pip install '.[lab]'` in a checkout of capmox-py, "
            "or with `pip install 'capmox-py[lab] @ git+<URL of the repository>'`"
        )


def read_lab(path: Path) -> "LabSpec":
    require_lab_extra()
    from pydantic import ValidationError

    from capmox_py.lab.pve import LabSpec
    from capmox_py.planning.manifests.documents import name_of, read_documents
    from capmox_py.planning.manifests.problems import in_one_line, problems_in, unfilled_variables

    documents = [document for document in read_documents(path, complain) if document is not None]
    if len(documents) != 1 or not isinstance(documents[0], dict) or "apiVersion" in documents[0]:
        raise CommandError(f"{name_of(path)}: is no lab file, which is one YAML mapping with a list of `hosts`")
    if problems := list(unfilled_variables(documents[0])):
        raise CommandError(f"{name_of(path)}: {in_one_line(problems)}")
    try:
        return LabSpec.model_validate(documents[0])
    except ValidationError as error:
        raise CommandError(f"{name_of(path)}: {in_one_line(problems_in(error, LabSpec))}") from error
