"""Writes the QGIS style of each layer as QML."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias
from xml.etree.ElementTree import Element, SubElement, tostring

from bornage.layers import Schema
from bornage.output import palette

QGIS_VERSION = "3.22.0"
"""The oldest QGIS that the styles are tested in. Newer ones read this dialect too."""

_Options: TypeAlias = "str | Mapping[str, _Options] | list[_Options]"


@dataclass(frozen=True)
class Symbol:
    """A symbol is how QGIS draws one feature."""

    kind: str
    """QGIS's word: fill, line or marker."""
    options: Mapping[str, str]
    arrow: "Symbol | None" = None
    """The fill of a line that is drawn as an arrow."""


@dataclass(frozen=True)
class Style:
    """A style is how QGIS draws and labels a layer, and its form."""

    symbol: Callable[[str], Symbol]
    """Makes the symbol of a colour."""
    colour: str = palette.UNKNOWN_COLOUR
    """Of the features that `colours` does not cover."""
    coloured_by: str | None = None
    colours: Mapping[str, str] = field(default_factory=dict)
    looks: Mapping[str, palette.PointLook] = field(default_factory=dict)
    """In place of `colours`, where the shapes differ too."""
    labelled_by: str | None = None
    named_by: str = "sheet"
    """The field that stands for a feature in QGIS's lists and tips."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """The values that a new feature starts with."""
    computed: tuple[str, ...] = ()
    """The fields that the form only shows."""
    asks: bool = True
    """Whether the form opens for each feature that is drawn."""


def _rgba(colour: str, opacity: float = 1) -> str:
    return ",".join(map(str, (*bytes.fromhex(colour[1:]), round(255 * opacity))))


def wash(colour: str) -> Symbol:
    """Return a translucent fill of a colour."""
    return Symbol("fill", {"color": _rgba(colour, palette.FACE_OPACITY), "outline_style": "no"})


def outline(width_mm: float, dashes: str = "solid") -> Callable[[str], Symbol]:
    """Return the function that makes an unfilled outline of a colour."""
    stroke = {"style": "no", "outline_width": str(width_mm), "outline_style": dashes}
    return lambda colour: Symbol("fill", {**stroke, "outline_color": _rgba(colour)})


def line(width_mm: float) -> Callable[[str], Symbol]:
    """Return the function that makes a plain line of a colour."""
    return lambda colour: Symbol("line", {"line_color": _rgba(colour), "line_width": str(width_mm)})


def _arrow(colour: str) -> Symbol:
    sizes_mm = {"arrow_width": "0.5", "arrow_start_width": "0.5", "head_length": "2", "head_thickness": "1"}
    return Symbol("line", sizes_mm, Symbol("fill", {"color": _rgba(colour), "outline_style": "no"}))


def dot(diameter_mm: float, name: str = "circle") -> Callable[[str], Symbol]:
    """Return the function that makes a filled marker of a colour."""
    shape = {"name": name, "size": str(diameter_mm), "outline_color": _rgba(palette.HALO_COLOUR)}
    return lambda colour: Symbol("marker", {**shape, "color": _rgba(colour)})


def _ring(diameter_mm: float, width_mm: float) -> Callable[[str], Symbol]:
    shape = {"name": "circle", "size": str(diameter_mm), "outline_width": str(width_mm), "color": "0,0,0,0"}
    return lambda colour: Symbol("marker", {**shape, "outline_color": _rgba(colour)})


_HEAT = "CASE {} END".format(
    " ".join(f"WHEN unmatched >= {name.split()[0]} THEN '{name}'" for name in reversed(palette.HEAT_COLOURS))
)
_WORDS = {category: look.label for category, look in palette.POINT_LOOKS.items()}
_COMPUTED = ("sheet", "sheets", "score", "area_m2")
STYLES = {
    "faces": Style(
        wash, coloured_by="class", colours=palette.FACE_COLOURS, named_by="class", computed=_COMPUTED
    ),
    "parcels": Style(
        outline(width_mm=0.4),
        palette.BOUNDARY_COLOURS["parcel"],
        labelled_by="number",
        named_by="number",
        computed=(*_COMPUTED, "confidence", "register_area_m2", "register_check", "register_decided"),
    ),
    "buildings": Style(
        outline(width_mm=0.3), palette.BOUNDARY_COLOURS["building"], named_by="number", computed=_COMPUTED
    ),
    "boundaries": Style(
        line(width_mm=0.26),
        coloured_by="kind",
        colours=palette.BOUNDARY_COLOURS,
        named_by="kind",
        computed=("score",),
        asks=False,
    ),
    "border_points": Style(
        dot(diameter_mm=2),
        coloured_by="category",
        looks=palette.POINT_LOOKS,
        named_by="category",
        defaults={"category": "5n"},
        computed=(
            "nature",
            "colour",
            "Punktzeichen",
            "Signe",
            "score",
            "method",
            "reason",
            "shift_m",
            "miss_m",
        ),
    ),
    "heatmap": Style(wash, coloured_by=_HEAT, colours=palette.HEAT_COLOURS, named_by="unmatched"),
    "shifts": Style(_arrow, palette.SHIFT_COLOUR, named_by="shift_m"),
    "labels": Style(
        dot(diameter_mm=1),
        palette.SHEET_COLOUR,
        labelled_by="text",
        named_by="text",
        defaults={"role": "parcel"},
        computed=("score", "method"),
    ),
    "review": Style(
        _ring(diameter_mm=4.5, width_mm=0.6),
        coloured_by="status",
        colours=palette.STATUS_COLOURS,
        named_by="message",
        defaults={"status": "open"},
        computed=("id", "reason", "doubt", "chance", "parcels", "options", "fixes"),
    ),
    "control_points": Style(
        dot(diameter_mm=2.5, name="diamond"),
        palette.SHIFT_COLOUR,
        named_by="sheet",
        computed=("method", "residual_m"),
    ),
    "sheets": Style(
        outline(width_mm=0.3, dashes="dash"),
        palette.SHEET_COLOUR,
        computed=("parcels", "sure_share", "agreeing_share", "open_items"),
    ),
}


def qgis_style(style: Style, schema: Schema) -> str:
    """Return a layer's style as QML."""
    root = Element("qgis", version=QGIS_VERSION, labelsEnabled=str(int(style.labelled_by is not None)))
    root.append(_renderer(style))
    if style.labelled_by:
        root.append(_labeling(style.labelled_by, style.colour))
    root.extend(_form(style, schema))
    SubElement(root, "previewExpression").text = f'"{style.named_by}"'
    return tostring(root, encoding="unicode")


def _renderer(style: Style) -> Element:
    entries = [
        *((value, value, style.symbol(colour)) for value, colour in style.colours.items()),
        *(
            (value, look.label, dot(look.size_mm, look.shape)(look.colour))
            for value, look in style.looks.items()
        ),
        ("", "not set", style.symbol(style.colour)),  # To QGIS, the empty value stands for all others.
    ]
    renderer = Element("renderer-v2", type="singleSymbol")
    if style.coloured_by:
        renderer.attrib.update(type="categorizedSymbol", attr=style.coloured_by)
        categories = SubElement(renderer, "categories")
        for index, (value, label, _) in enumerate(entries):
            SubElement(categories, "category", value=value, label=label, symbol=str(index), render="true")
    SubElement(renderer, "symbols").extend(
        [_symbol(each, str(index)) for index, (*_, each) in enumerate(entries)]
    )
    return renderer


def _symbol(symbol: Symbol, name: str) -> Element:
    element = Element("symbol", type=symbol.kind, name=name, alpha="1")
    kind = "ArrowLine" if symbol.arrow else f"Simple{symbol.kind.title()}"
    layer = SubElement(element, "layer", {"class": kind, "enabled": "1"})
    layer.append(_option(symbol.options))
    if symbol.arrow:
        layer.append(_symbol(symbol.arrow, f"@{name}@0"))
    return element


def _labeling(text_field: str, colour: str) -> Element:
    labeling = Element("labeling", type="simple")
    settings = SubElement(labeling, "settings")
    font = {"fontSize": "9", "fontWeight": "75", "namedStyle": "Bold", "textColor": _rgba(colour)}
    text = SubElement(settings, "text-style", font, fieldName=text_field)
    SubElement(text, "text-buffer", bufferDraw="1", bufferSize="0.8", bufferColor=_rgba(palette.HALO_COLOUR))
    SubElement(settings, "placement", placement="0", centroidInside="1", dist="1")
    SubElement(settings, "rendering", drawLabels="1")
    return labeling


def _form(style: Style, schema: Schema) -> list[Element]:
    fields, defaults, editable = Element("fieldConfiguration"), Element("defaults"), Element("editable")
    for name, declared in schema.fields.items():
        if declared.choices:
            widget = SubElement(SubElement(fields, "field", name=name), "editWidget", type="ValueMap")
            values: list[_Options] = [{_WORDS.get(choice, choice): choice} for choice in declared.choices]
            SubElement(widget, "config").append(_option({"map": values}))
        if name in style.defaults:
            SubElement(defaults, "default", field=name, expression=f"'{style.defaults[name]}'")
        SubElement(editable, "field", name=name, editable=str(int(name not in style.computed)))
    suppressed = Element("featformsuppress")
    suppressed.text = str(int(not style.asks))
    return [fields, defaults, editable, suppressed]


def _option(value: _Options, **attributes: str) -> Element:
    """QGIS's spelling of nested settings."""
    if isinstance(value, str):
        return Element("Option", attributes, type="QString", value=value)
    if isinstance(value, list):
        element = Element("Option", attributes, type="List")
        element.extend([_option(item) for item in value])
    else:
        element = Element("Option", attributes, type="Map")
        element.extend([_option(item, name=key) for key, item in value.items()])
    return element
