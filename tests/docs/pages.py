"""The pages of the manual, and their examples."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
INLINE = "inline"


class Example(NamedTuple):
    where: str
    language: str  # of a block, or INLINE for a code span
    text: str


@cache
def tokens(page):
    """Returns the page's Markdown tokens, each with the number of the line on which its paragraph or block starts."""
    parsed = MarkdownIt().enable("table").parse(page.read_text())
    return [(each, token.map[0] + 1) for token in parsed if token.map for each in (token, *(token.children or ()))]


def examples(*languages, pages=PAGES):
    """Returns the blocks and code spans of these languages, or all of them."""
    found = [
        Example(f"{page.name}:{line}", INLINE if token.type == "code_inline" else token.info, token.content)
        for page in pages
        for token, line in tokens(page)
        if token.type in ("fence", "code_block", "code_inline")
    ]
    return [each for each in found if each.language in languages or not languages]


def blocks(page, language):
    return [each.text for each in examples(language, pages=[page])]


def where(example):
    return example.where
