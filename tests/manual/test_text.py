"""The manual's links and paths, and that no example goes untested."""

import re

import pytest

from tests.manual.following import follow
from tests.manual.pages import CHECKOUT, PAGES, anchors, examples, nodes, spans
from tests.manual.unrun import UNRUN, is_target

FOLDERS = "benchmarks|cluster|deploy|docs|examples|protos|scripts|services|src|tests|triton_models"


def links(page):
    """Each one's file, and its anchor."""
    for node in nodes(page, "link", "image"):
        path, _, anchor = str(node.attrs.get("href") or node.attrs["src"]).partition("#")
        yield ((CHECKOUT / page).parent / path).resolve() if path else CHECKOUT / page, anchor


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not link[0].exists()] == []
    assert [(path, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []


def test_the_readme_leads_to_every_page():
    assert set(CHECKOUT.glob("docs/**/*.md")) <= {path for path, _ in links("README.md")}


@pytest.mark.parametrize("page", PAGES)
def test_named_paths_and_targets_exist(page):
    written = {example.file for example in examples(page)}
    paths = {span for span in spans(page) if re.fullmatch(rf"({FOLDERS})/[\w./-]*", span)} - written
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
    targets = {span.split()[1] for span in spans(page) if span.startswith("make ")}
    assert [target for target in targets if not is_target(target)] == []


@pytest.mark.parametrize("page", PAGES)
def test_no_example_escapes(page):
    assert not nodes(page, "code_block"), "an indented block is not run: put it between ```sh and ```"
    assert all(each.file or each.language in ("sh", "python") for each in examples(page))
    diagrams = "".join(node.content for node in nodes(page, "fence") if node.info == "text")
    assert not re.search(r"^\s*(bornage|make|import) ", diagrams, re.MULTILINE)


def test_a_test_follows_every_page_that_has_examples():
    tests = "".join(path.read_text() for path in CHECKOUT.glob("tests/*/test_*.py"))
    followed = set(re.findall(r'\bfollow\(\s*"([\w/-]+\.md)"', tests))
    assert followed == {page for page in PAGES if any(examples(page))}


def test_the_list_of_unrun_examples_holds_no_other():
    texts = [example.text for page in PAGES for example in examples(page)]
    assert [start for start in UNRUN if not any(text.startswith(start) for text in texts)] == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("gdalinfo plan.tif", "list it in unrun.py"),
        ("bornage vectorize plan.tif --colour", "No such option"),
        ("bornage download https://maps.example/wms -o sheets", "a server of the test's"),
    ],
)
def test_an_example_that_cannot_be_run_fails(tmp_path, command, cause):
    (page := tmp_path / "page.md").write_text(f"```sh\n{command}\n```\n")
    with pytest.raises(AssertionError, match=cause):
        follow(page, tmp_path)
