"""Tells a person what a transaction has done to a result."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from bornage.editing.publishing import Changes
from bornage.editing.window import EDIT_REASONS, UNUSED
from bornage.layers import SCHEMAS
from bornage.layers.quality import QUALITY_FIELDS
from bornage.matching.numbers.review import BEYOND
from bornage.output.summary import ALARMS, COUNTS, quality_lines
from bornage.storage.tables import LayerTable

MOST_NOTICES = 20


@dataclass
class Outcome:
    """An outcome tells what a transaction has done to a result."""

    edits: Counter[str] = field(default_factory=Counter)
    """How many features of each layer were edited or deleted."""
    changes: Changes = field(default_factory=Changes)
    notices: list[str] = field(default_factory=list)
    """What could not be honoured, or did more than may have been meant."""
    alarms: list[str] = field(default_factory=list)
    """What is wrong with a whole sheet among those that changed."""
    moves: list[str] = field(default_factory=list)
    """A line on each sheet that edited control points have moved."""
    counts: Counter[str] = field(default_factory=Counter)
    """The features of each layer, but only the open review items."""
    quality: list[str] = field(default_factory=list)
    """A line on each of the worst sheets, and on the register's entries that lie beyond all."""

    def lines(self) -> Iterator[str]:
        """Yield the summary that a command prints."""
        edits = ", ".join(
            f"{self.edits[name]} in {name}" for name in SCHEMAS if self.edits[name] and name != "review"
        )
        yield from (
            *self.moves,
            f"Edits: {edits or 'none'}",
            str(self.changes),
            *self.quality,
            COUNTS.format_map(self.counts),
        )

    def summarize(
        self, tables: Mapping[str, LayerTable], changed: Collection[str] | None, new_items: Collection[str]
    ) -> None:
        """Count the layers, and gather the lines on the sheets and the review items.

        `changed` names the sheets that have changed, or is None if neither sheets nor sources have.
        `new_items` holds the ids of the review items that the transaction has raised.
        """
        self.counts.update({name: table.count() for name, table in tables.items()})
        if changed is not None and (points := tables.get("border_points")) and "reason" in points.fields:
            self.counts["undetermined"] = points.count("reason IS NOT NULL")
            self.counts["on_no_sheet"] = points.count("reason = 'on_no_sheet'")
        if rated := tables.get("sheets"):
            rows = rated.db.execute(f"SELECT sheet, {', '.join(QUALITY_FIELDS)} FROM {rated.name}")
            self.quality = quality_lines(rows)
        if items := tables.get("review"):
            self._summarize_review(items, changed or (), new_items)

    def _summarize_review(
        self, items: LayerTable, changed: Collection[str], new_items: Collection[str]
    ) -> None:
        beyond = f"status = 'open' AND reason = 'not_found' AND message LIKE '%{BEYOND}%'"
        self.quality += [item["message"] for item in items.features(where=beyond)]
        self.counts["review"] = items.count("status = 'open'")
        told = []
        for item in items.features(where=f"status = 'open' AND reason IN {(*EDIT_REASONS, *ALARMS)}"):
            if item["reason"] in ALARMS:
                self.alarms += [f"{item['sheet']}: {item['message']}"] * (item["sheet"] in changed)
            elif item.shape and (item["reason"] == UNUSED or item["id"] in new_items):
                told.append(f"{item['sheet']}, at {item.shape.x:.9g} {item.shape.y:.9g}: {item['message']}")
        self.notices += told[:MOST_NOTICES]
        if len(told) > MOST_NOTICES:
            self.notices.append(f"The review layer lists {len(told) - MOST_NOTICES} more.")
