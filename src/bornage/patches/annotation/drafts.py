"""The file beside a table of labels that keeps the keys' order and the grid's unsaved corrections."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bornage.errors import TableError
from bornage.output.atomic import staged

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Correction:
    """A label that a patch was given in the grid, and that is not yet in the table of labels."""

    label: str
    in_bulk: bool = False
    """Whether it came from a label's button, which never overrides a patch's own correction."""


@dataclass
class Draft:
    """What a session must remember across a reload of the page or a restart of the command."""

    labels: list[str] = field(default_factory=list)
    """The labels in the order of their keys."""
    corrections: dict[str, Correction] = field(default_factory=dict)
    """The corrections by patch id."""
    size: str | None = None
    """The size of the patches, which the rows alone may not show."""

    @classmethod
    def read(cls, table: Path) -> "Draft":
        """Read the draft that belongs to a table of labels. It is empty if there is none."""
        if not (path := _draft_path(table)).exists():
            return cls()
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise TableError(f"{path} comes from a later release of bornage: upgrade, or delete the file")
            corrections = {name: Correction(**each) for name, each in fields["corrections"].items()}
            return cls(list(map(str, fields["labels"])), corrections, fields.get("size"))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TableError(f"{path} is damaged: delete it, which loses only unsaved corrections") from error

    def write(self, table: Path) -> None:
        """Replace the draft that belongs to a table of labels, atomically."""
        with staged(path := _draft_path(table), [path], overwrite=True) as file:
            file.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}), encoding="utf-8")


def _draft_path(table: Path) -> Path:
    return table.with_name(f"{table.name}.draft.json")
