"""What has been labelled or skipped, what comes next, and the way back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bornage.errors import OutputError, SettingsError
from bornage.patches.annotation.ledger import Ledger
from bornage.patches.annotation.stock import Stock
from bornage.patches.labels import tidy_label


@dataclass(frozen=True)
class _Step:
    patches: list[int]
    labels: list[str]
    """Empty if the patches were skipped."""
    length: int | None = None
    """Of the file, before the step."""


class Session:
    """It takes one call at a time."""

    def __init__(self, stock: Stock, ledger: Ledger, labels: Sequence[str], classes: Sequence[str]) -> None:
        self.stock, self.labels, self._ledger = stock, list(labels), ledger
        self._spellings = {label.casefold(): label for label in labels}
        codes = np.array(
            [self.labels.index(self._spellings[tidy_label(name).casefold()]) for name in classes], int
        )
        self._predicted = codes[stock.odds.argmax(axis=1)] if classes else None
        self._take_stock()

    def _take_stock(self) -> None:
        self._seen = np.zeros(len(self.stock), bool)
        self._seen[list(self.stock.numbers(self._ledger.labels))] = True
        self._counts = Counter(
            self._spellings.get(label.casefold()) for label in self._ledger.labels.values()
        )
        self._steps: list[_Step] = []
        self._again: list[int] = []

    def _catch_up(self) -> bool:
        """Whether another program had changed the file. Nothing from before can then be undone."""
        if is_stale := self._ledger.is_stale:
            self._ledger.read()
            self._take_stock()
        return is_stale

    def state(self, order: str, count: int, predicted: int | None) -> dict[str, Any]:
        """For the page: the next patches, if need be only those for which the model chose one label."""
        self._catch_up()
        waiting = ~self._seen
        if predicted is not None and self._predicted is not None:
            waiting &= self._predicted == predicted
        queue = self.stock.ordered(order)
        first = [number for number in self._again if waiting[number]]
        coming = list(dict.fromkeys([*first, *queue[waiting[queue]][:count].tolist()]))[:count]
        return {
            "counts": [self._counts[label] for label in self.labels],
            "left": int(waiting.sum()),
            "undoable": bool(self._steps),
            "patches": list(map(self._described, coming)),
        }

    def _described(self, number: int) -> dict[str, Any]:
        sheet, box = self.stock.patch(number)
        described: dict[str, Any] = {"number": number, "sheet": sheet, "box": box}
        if self._predicted is not None:
            described |= {
                "predicted": int(self._predicted[number]),
                "conf": float(self.stock.odds[number].max()),
            }
        return described

    def label(self, chosen: Mapping[int, int]) -> None:
        """Saves the label, by its index, of each of some patches."""
        self._catch_up()
        patches, labels = list(chosen), [self.labels[index] for index in chosen.values()]
        if self._seen[patches].any():
            raise SettingsError("Nothing was saved: this was labelled in another window meanwhile")
        length = self._ledger.add(
            [(*self.stock.patch(n), label) for n, label in zip(patches, labels, strict=True)]
        )
        self._note(_Step(patches, labels, length))

    def skip(self, patches: Sequence[int]) -> None:
        """They come again in the next session."""
        self._note(_Step([number for number in patches if not self._seen[number]], []))

    def undo(self) -> None:
        if self._catch_up():
            raise OutputError(f"Nothing was undone, as another program has changed {self._ledger.path.name}")
        if self._steps:
            step = self._steps[-1]
            if step.length is not None:
                self._ledger.take_back(step.length)
            self._seen[step.patches], self._again = False, self._steps.pop().patches
            self._counts.subtract(step.labels)

    def _note(self, step: _Step) -> None:
        self._seen[step.patches] = True
        self._counts.update(step.labels)
        self._steps.append(step)
