"""What a rebuild has to tell."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from bornage.ingestion import Sheet
from bornage.output.summary import COUNTS, fit_of
from bornage.output.update import Changes


@dataclass
class Outcome:
    edits: Counter[str] = field(default_factory=Counter)
    """How many features of each layer were edited or deleted since the last rebuild."""
    changes: Changes = field(default_factory=Changes)
    notices: list[str] = field(default_factory=list)
    """What could not be honoured."""
    counts: dict[str, int] = field(default_factory=dict)
    placed: Sheet | None = None
    """The sheet that was georeferenced anew."""

    def lines(self) -> Iterator[str]:
        if self.placed:
            yield fit_of(self.placed)
        edits = ", ".join(f"{count} in {name}" for name, count in self.edits.items() if count)
        yield f"Edits: {edits or 'none'}"
        yield str(self.changes)
        yield COUNTS.format_map(self.counts)
