"""What the manual lists is what the code has: no more, and no less."""

import ast
import pkgutil
import re
from dataclasses import fields

import pytest
import typer

from bornage.cli.commands import app
from bornage.layers import SCHEMAS
from bornage.matching.border_points.review import REASONS
from bornage.output.shapefile import SHORT_NAMES
from bornage.settings import Settings
from bornage_services.settings import ServiceSettings
from tests.manual.pages import CHECKOUT, PAGES, examples, rows, spans

FOREIGN_OPTIONS = {"--build-arg", "--replicas"}
"""Of docker and kubectl."""


def commands(command=None, name="bornage"):
    command = command or typer.main.get_command(app)
    yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}")


def options(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[0] == "-"}


def flags_in(*texts):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(texts)))


def source(folder, pattern="*.py"):
    return "".join(path.read_text() for path in (CHECKOUT / folder).rglob(pattern))


def test_every_option_is_told_of():
    told = flags_in(*spans(*PAGES), *(each.text for page in PAGES for each in examples(page)))
    spellings = [
        (name, {*each.opts, *each.secondary_opts}) for name, own in commands() for each in own.params
    ]
    assert [(name, flags) for name, flags in spellings if min(flags)[0] == "-" and not flags & told] == []


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_in_the_text_exist(page):
    known = dict(commands())
    anywhere = {"--help", *FOREIGN_OPTIONS}.union(*map(options, known.values()))
    for span in spans(page):
        words = ["bornage", *span.removeprefix("bornage ").split()]
        name = next(filter(known.__contains__, (" ".join(words[:count]) for count in (3, 2, 1))))
        if span.startswith("--"):
            assert flags_in(span) <= anywhere, span
        elif name != "bornage" or span.startswith("bornage "):
            assert flags_in(span) <= {"--help", *options(known[name])}, span
            following = words[len(name.split()) :][:1]
            assert not (hasattr(known[name], "commands") and "".join(following).isalpha()), span


def test_the_options_of_vectorize_have_a_row_with_their_keyword():
    table = {row[0]: row[1] for row in rows("docs/reference/usage.md") if row[0].startswith("-")}
    assert flags_in(*table) == options(dict(commands())["bornage vectorize"]) - {"--context"}
    assert {each.partition("=")[0] for each in table.values() if each} == {
        each.name for each in fields(Settings)
    }


@pytest.mark.parametrize("page", PAGES)
def test_python_names_exist(page):
    for span in spans(page):
        if named := re.match(r"bornage(_services)?\.(?!progress|dead)[\w.]+", span):
            assert pkgutil.resolve_name(named[0])


def test_every_layer_has_its_geometry_and_fields():
    table = {row[0]: row for row in rows("docs/reference/output.md") if len(row) == 4}
    for name, schema in SCHEMAS.items():
        _, geometry, _, listed = table[name]
        plain = re.sub(r" \(.*?\)|, then .*", "", listed).split(", ")
        assert geometry == schema.geometry_type
        assert set(plain) == set(schema.fields) - {"sheet", "edited"}
    assert [each for each in SHORT_NAMES.items() if list(each) not in rows("docs/reference/output.md")] == []


def test_every_reason_for_review_is_explained():
    explained = {row[0] for row in rows("docs/guide/review.md")} - {"reason"}
    code = source("src/bornage")
    assert [reason for reason in explained if f'"{reason}"' not in code] == []
    calls = [
        node
        for path in CHECKOUT.glob("src/bornage/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "ReviewItem"
    ]
    raised = {
        call.args[1].value for call in calls if call.args[1:] and isinstance(call.args[1], ast.Constant)
    }
    assert raised | set(REASONS) <= explained | set(spans("docs/guide/objects.md"))


def test_every_call_and_metric_of_the_services_is_listed():
    assert set(re.findall(r"\brpc (\w+)", source("protos", "*.proto"))) <= set(
        spans("docs/reference/grpc.md")
    )
    metrics = set(re.findall(r'(?:Counter|Gauge|Histogram)\(\s*"(bornage_\w+)"', source("services")))
    assert metrics == {
        row[0].removesuffix("_total") for row in rows("docs/operations/services.md") if "bornage_" in row[0]
    }


def test_the_numbers_that_settings_default_to_are_in_their_rows():
    table = [
        (row[0].split(", "), re.findall(r"\d+", row[1].replace(",", "")))
        for row in rows("docs/operations/services.md")
    ]
    for name, setting in ServiceSettings.model_fields.items():
        if isinstance(setting.default, int):
            defaults = next(numbers for names, numbers in table if name.upper() in names)
            assert str(setting.default) in defaults, name
