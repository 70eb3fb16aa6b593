"""Counts a confusion matrix, and computes the figures that the Fribourg study takes from it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

BACKGROUND = "background"
"""The pseudo-class of the partner that a missed or a false detection lacks."""


@dataclass(frozen=True)
class Figures:
    """Holds the precision and recall of one class, or their means over several."""

    precision: float
    recall: float
    count: int
    """How many cases the truth holds."""

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


@dataclass(frozen=True)
class Confusion:
    """Holds a confusion matrix, which can be added to another and printed as a table."""

    counts: Mapping[tuple[str, str], int]
    """How often each true class, which comes first, was given each class."""

    @classmethod
    def of(cls, true: Iterable[str], found: Iterable[str]) -> "Confusion":
        """Count the pairs of true and found classes."""
        return cls(Counter(zip(true, found, strict=True)))

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(Counter(self.counts) + Counter(other.counts))

    @property
    def classes(self) -> dict[str, Figures]:
        """The figures of each class that the truth holds. One that was never found has no precision: 0."""
        figures = {}
        for name in (row for row in self._rows if row != BACKGROUND):
            right = self.counts.get((name, name), 0)
            true, found = (sum(n for pair, n in self.counts.items() if pair[side] == name) for side in (0, 1))
            figures[name] = Figures(right / (found or 1), right / true, true)
        return figures

    @property
    def macro(self) -> Figures:
        """The means over the true classes. Its F1 comes from these two means, and is no mean of F1s."""
        classes = list(self.classes.values()) or [Figures(0, 0, 0)]
        return Figures(
            fmean(each.precision for each in classes),
            fmean(each.recall for each in classes),
            sum(each.count for each in classes),
        )

    @property
    def _rows(self) -> list[str]:
        return sorted({true for true, _ in self.counts})

    def without(self, name: str) -> "Confusion":
        """Return the matrix without the cases whose true class is `name`."""
        return Confusion({pair: count for pair, count in self.counts.items() if pair[0] != name})

    def as_dict(self) -> dict[str, object]:
        """Return the figures and the matrix in JSON's types."""

        def plain(figures: Figures) -> dict[str, float]:
            return {name: round(getattr(figures, name), 4) for name in ("precision", "recall", "f1", "count")}

        return {
            "macro": plain(self.macro),
            "classes": {name: plain(figures) for name, figures in self.classes.items()},
            "confusion": {
                name: {found: count for (true, found), count in sorted(self.counts.items()) if true == name}
                for name in self._rows
            },
        }

    def __str__(self) -> str:
        names = sorted({name for pair in self.counts for name in pair})
        rows = [["true \\ found", *names]]
        rows += [[true, *(str(self.counts.get((true, name), "·")) for name in names)] for true in self._rows]
        return f"{figures_table('class', {**self.classes, 'macro': self.macro})}\n\n{format_table(rows)}"


def figures_table(title: str, figures: Mapping[str, Figures]) -> str:
    """Format named figures as a text table, with `title` above the names."""
    rows = [
        [name, f"{each.precision:.3f}", f"{each.recall:.3f}", f"{each.f1:.3f}", str(each.count)]
        for name, each in figures.items()
    ]
    return format_table([[title, "precision", "recall", "F1", "count"], *rows])


def format_table(rows: list[list[str]]) -> str:
    """Align rows of text in columns: the first to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
