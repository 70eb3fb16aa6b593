"""The steps of `--gcps` and `--survey`."""

from dataclasses import replace
from pathlib import Path

from bornage.editing import placing, surveying
from bornage.editing.outcome import Outcome
from bornage.editing.result import Result
from bornage.errors import SettingsError
from bornage.matching import References
from bornage.output.summary import ALARMS
from bornage.output.update import Changes
from bornage.settings import Settings
from bornage.storage.archive import rewrite_sheet, write_sources


def place_anew(result: Result, settings: Settings, given: References, outcome: Outcome) -> Result:
    """Takes a new georeference, scale or survey into the archive, and from there into the layers."""
    atlas, db = result.atlas, result.db
    sheets = [replace(each, scale=each.scale or settings.scale) for each in atlas.sheets.values()]
    if len(sheets) > 1 and (settings.gcps or not atlas.placed):
        raise SettingsError(
            f"the result has {len(sheets)} sheets, and control points belong to one: "
            "give them with its scan to bornage vectorize --update"
        )
    if settings.gcps:
        georeference = placing.fitted(atlas.home, Path(settings.gcps), settings.crs)
        sheets = [replace(atlas.home, georeference=georeference, scale=settings.scale or atlas.home.scale)]
        (outcome.placed,) = sheets
    if atlas.references.survey and not (atlas.placed or given.survey):
        raise SettingsError("the result's survey is in pixels: give it in the new coordinates with --survey")
    kept = atlas.references if atlas.placed else References()
    references = References(
        survey=given.survey or kept.survey, land_cover=given.land_cover or kept.land_cover
    )
    if references.survey:
        for sheet in sheets:
            references.survey.on(sheet)  # raises if they cannot be matched
    sources = replace(atlas.sources, surveys=(), land_cover=()).renewed(references, sheets, [])
    write_sources(db, sources)
    refuted = surveying.refuted(result)
    for entry, sheet in zip(atlas.kept, sheets, strict=True):
        old = surveying.without_symbols(atlas.prepared(sheet.name), refuted)
        new = placing.moved_sheet(old, sheet) if settings.gcps else replace(old, sheet=sheet)
        rewrite_sheet(db, entry, new, sources)
        if settings.gcps:
            placing.move_layers(db, old, new, outcome.changes)
        placing.describe_sheets(db, old, new)
    result.remember()

    result = Result(db)
    for cadastre in result.cadastres():
        surveying.resurvey(result, cadastre)
    result.save(Changes() if settings.gcps else outcome.changes)
    result.remember()
    items = (each for each in result.layers["review"].features if each["status"] == "open")
    outcome.notices += [f"{each['sheet']}: {each['message']}" for each in items if each["reason"] in ALARMS]
    if settings.gcps:
        outcome.notices += [f"Your layer {name} was not moved." for name in result.own_layers]
    return result
