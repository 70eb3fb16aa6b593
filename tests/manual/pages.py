"""The pages of the manual, and what stands in them."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [
    "README.md",
    "examples/README.md",
    *sorted(path.relative_to(CHECKOUT).as_posix() for path in CHECKOUT.glob("docs/**/*.md")),
]


@dataclass(frozen=True)
class Example:
    heading: str
    language: str
    file: str
    """The name after the language, for a block that shows a file."""
    text: str
    """One command, or a whole block of any other language."""


@cache
def tree(page):
    return SyntaxTreeNode(MarkdownIt().enable("table").parse((CHECKOUT / page).read_text()))


def nodes(page, *kinds):
    return [node for node in tree(page).walk() if node.type in kinds]


def text_of(node):
    return "".join(each.content for each in node.walk() if each.type in ("text", "code_inline"))


def spans(*pages):
    return [node.content for page in pages for node in nodes(page, "code_inline")]


def rows(page):
    return [[text_of(cell) for cell in row.children] for row in nodes(page, "tr")]


def anchors(page):
    """As GitHub makes them."""
    return {
        re.sub(r"[^\w -]", "", text_of(each).lower()).replace(" ", "-") for each in nodes(page, "heading")
    }


def examples(page):
    heading = ""
    for node in nodes(page, "heading", "fence"):
        if node.type == "heading":
            heading = text_of(node)
            continue
        language, _, file = node.info.partition(" ")
        if language == "sh":
            commands = (re.sub(r"\s+#.*", "", line) for line in node.content.replace("\\\n", "").splitlines())
            yield from (Example(heading, language, file, " ".join(each.split())) for each in commands if each)
        elif language != "text":
            yield Example(heading, language, file, node.content)


def words_of(command):
    """As a shell in the current folder gives them."""
    words = shlex.split(command)
    found = (sorted(map(str, Path().glob(word))) if "*" in word else () for word in words)
    return [each for word, paths in zip(words, found, strict=True) for each in paths or [word]]
