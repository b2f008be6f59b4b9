"""Every link and path leads somewhere: in the manual, and from the rest of the project into the manual."""

import re
from itertools import pairwise

import pytest

from tests.docs.pages import PAGES, PROJECT, examples, tokens
from tests.docs.project import FOLDERS, files


def anchors_in(page):
    headings = (text.content for (tag, _), (text, _) in pairwise(tokens(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_in(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token, _ in tokens(page))
    return [target for target in targets if target and not target.startswith("https://")]


def leads_somewhere(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = (folder / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


def is_missing(path):
    """A module may be named by the end of its path, as `machine/clone.py` is."""
    if path.partition("/")[0] in FOLDERS:
        return not any(PROJECT.glob(path))
    return path.endswith(".py") and not any(each.match(path) for each in files("capmox_py", "tests", "benchmarks"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_path_in_a_page_leads_somewhere(page):
    assert [link for link in links_in(page) if not leads_somewhere(link, page.parent, page)] == []
    code = "\n".join(each.text for each in examples(pages=[page]))
    assert list(filter(is_missing, re.findall(r"(?<![\w/.~-])(?:\w+/[\w/.*-]*[\w*]|\w+\.py\b)", code))) == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {PROJECT / link.partition("#")[0] for link in links_in(PAGES[0])} == set()


def test_every_page_that_the_source_names_exists():
    named = {
        (str(path.relative_to(PROJECT)), link)
        for path in files(*(folder for folder in FOLDERS if folder != "docs"))
        for link in re.findall(r"(?<![\w/])docs/[\w/-]+\.(?:md|svg)(?:#[\w-]+)?", path.read_text())
    }
    assert len(named) > 20
    assert [(path, link) for path, link in named if not leads_somewhere(link, PROJECT)] == []
