"""Mends the columns of a layer that a program has written anew."""

from bornage.editing.features import Feature, outline_keys, shapes_of
from bornage.layers import SCHEMAS
from bornage.output.database import quoted
from bornage.output.update.table import Table

_CASTS = {
    "string": ("TEXT", "iif(typeof({0}) = 'real' AND {0} = round({0}), CAST({0} AS INTEGER), {0})"),
    "float64": ("REAL", "nullif({0}, '')"),
}
_SPARE = "bornage_spare"


def mend_columns(table: Table, layer: str) -> None:
    """Each field gets its own letter case and type again, so that the number 412.0 is the text 412."""
    declared = {name.casefold(): name for name in SCHEMAS[layer].fields}
    for found, kind in list(table.fields.items()):
        if not (name := declared.get(found.casefold())):
            continue
        dtype, column = SCHEMAS[layer].fields[name].dtype, quoted(name)
        if dtype in _CASTS and kind.upper().startswith("TEXT") != (dtype == "string"):
            kind, cast = _CASTS[dtype]
            table.db.execute(f"ALTER TABLE {table.name} RENAME {column} TO {_SPARE}")
            table.db.execute(f"ALTER TABLE {table.name} ADD {column} {kind}")
            table.db.execute(f"UPDATE {table.name} SET {column} = {cast.format(_SPARE)}")
            table.db.execute(f"ALTER TABLE {table.name} DROP {_SPARE}")
        elif found != name:
            table.db.execute(f"ALTER TABLE {table.name} RENAME {quoted(found)} TO {column}")
        else:
            continue
        del table.fields[found]
        table.fields[name] = kind


def restore_columns(
    table: Table, last: Table, layer: str, before: list[Feature], present: list[Feature]
) -> list[str]:
    """Brings back the fields that were dropped or renamed, since matching reads them. Gives their names."""
    lost = [name for name in SCHEMAS[layer].fields if name in last.fields and name not in table.fields]
    if lost:
        twins = dict(zip(outline_keys(shapes_of(before)), before, strict=True))
        for name in lost:
            table.add_field(name, last.fields[name])
        for key, feature in zip(outline_keys(shapes_of(present)), present, strict=True):
            feature.values |= {name: twins[key].values[name] if key in twins else None for name in lost}
    return lost
