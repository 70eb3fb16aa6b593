"""Keeps what an annotation session has labelled, corrected or skipped, and each tab's undo stack."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from bornage.errors import OutputError
from bornage.patches.annotation.label_file import Correction, Draft, LabelFile
from bornage.patches.annotation.patch_index import PatchIndex
from bornage.patches.ids import parse_id, patch_id
from bornage.patches.labels import tidy_label


@dataclass(frozen=True)
class View:
    """Holds what one tab of the browser shows."""

    tab: str
    order: str
    count: int
    proposed: int | None
    """The label that the grid's patches start from, or None when patches come one at a time."""
    shown: Sequence[int] = ()
    """The patches on the screen, which stay in their places for as long as they are unlabelled."""


@dataclass(frozen=True)
class _Step:
    """Holds one action, with all that is needed to undo it."""

    view: View
    corrections: Mapping[int, Correction | None] = field(default_factory=dict)
    """The corrections that it changed, as they were before."""
    labelled: Sequence[int] = ()
    rows: bytes = b""
    skipped: Mapping[int, bool] = field(default_factory=dict)
    """The patches that it skipped or offered again, each with whether it was skipped before."""


class Session:
    """Applies the page's actions to the table of labels and to its draft. It takes one call at a time."""

    def __init__(
        self, patch_index: PatchIndex, label_file: LabelFile, labels: Sequence[str], classes: Sequence[str]
    ) -> None:
        self.patch_index, self.labels, self._label_file = patch_index, list(labels), label_file
        self._codes = {label.casefold(): code for code, label in enumerate(labels)}
        codes = np.array([self._codes[tidy_label(name).casefold()] for name in classes], int)
        self._predicted = codes[patch_index.probabilities.argmax(axis=1)] if classes else None
        self._skipped = np.zeros(len(patch_index), bool)
        self._steps: dict[str, list[_Step]] = defaultdict(list)
        self._read_labels()

    def state(self, view: View) -> dict[str, Any]:
        """Return what the page shows: the next patches, and the counts of all that is left to do."""
        self._refresh()
        corrections, waiting = self._corrections(), ~self._labelled & ~self._skipped
        offered, guesses = waiting, []
        if view.proposed is not None and self._predicted is not None:
            offered = waiting & (self._predicted == view.proposed)
            guesses = np.bincount(self._predicted[waiting], minlength=len(self.labels)).tolist()
        queue = self.patch_index.ordered(view.order)
        first = [number for number in (*view.shown, *corrections) if waiting[number]]
        coming = list(dict.fromkeys([*first, *queue[offered[queue]][: view.count].tolist()]))[: view.count]
        counts = Counter(map(str.casefold, self._label_file.labels.values()))
        return {
            "view": asdict(view),
            "counts": [counts[label] for label in self._codes],
            "left": int((~self._labelled).sum()),
            "skipped": int((self._skipped & ~self._labelled).sum()),
            "guesses": guesses,
            "corrections": len(corrections),
            "undoable": bool(self._steps.get(view.tab)),
            "patches": [self._describe(number, corrections.get(number)) for number in coming],
        }

    def correct(self, view: View, chosen: Mapping[int, int], *, in_bulk: bool) -> None:
        """Give patches of the grid a label, by its index, in the draft."""
        self._refresh()
        old = self._corrections()
        new = {
            number: Correction(self.labels[code], in_bulk)
            for number, code in chosen.items()
            if not self._labelled[number] and not (in_bulk and number in old and not old[number].in_bulk)
        }
        if new:
            self._write_corrections(new)
            self._steps[view.tab].append(_Step(view, {number: old.get(number) for number in new}))
        if self._labelled[list(chosen)].any():
            raise OutputError("A patch was labelled in another window meanwhile, and keeps that label")

    def label(self, view: View, chosen: Mapping[int, int]) -> None:
        """Save the label, by its index, of each of some patches, unless another tab has decided otherwise."""
        self._refresh()
        old = self._corrections()
        free = {
            number: code
            for number, code in chosen.items()
            if not self._labelled[number]
            and (view.proposed is None or number not in old or self._code(old[number]) == code)
        }
        if free:
            rows = self._label_file.add(
                [(*self.patch_index.patch(n), self.labels[code]) for n, code in free.items()]
            )
            self._labelled[list(free)] = True
            corrected = {number: old[number] for number in free if number in old}
            self._steps[view.tab].append(_Step(view, corrected, list(free), rows))
            self._write_corrections(dict.fromkeys(corrected))
        if len(free) < len(chosen):
            raise OutputError(
                f"Saved {len(free)} of {len(chosen)}: the rest was labelled or corrected in another window "
                "meanwhile, and stays as it was there"
            )

    def skip(self, view: View) -> None:
        """Put the patches on the screen aside until `revisit` or a restart. They keep their corrections."""
        self._steps[view.tab].append(_Step(view, skipped={n: bool(self._skipped[n]) for n in view.shown}))
        self._skipped[list(view.shown)] = True

    def revisit(self, view: View) -> None:
        """Offer the skipped patches again."""
        skipped = dict.fromkeys(np.flatnonzero(self._skipped).tolist(), True)
        self._steps[view.tab].append(_Step(view, skipped=skipped))
        self._skipped[:] = False

    def undo(self, view: View) -> View:
        """Undo the last action of a tab, and return the view in which it was done."""
        if self._refresh():
            raise OutputError(
                f"Nothing was undone, as another program has changed {self._label_file.path.name}"
            )
        if not (steps := self._steps[view.tab]):
            return view
        step = steps[-1]
        self._write_corrections(step.corrections)
        if step.labelled:
            self._label_file.remove(step.rows)
            self._labelled[list(step.labelled)] = False
        self._skipped[list(step.skipped)] = list(step.skipped.values())
        return steps.pop().view

    def _read_labels(self) -> None:
        self._labelled = np.zeros(len(self.patch_index), bool)
        self._labelled[list(self.patch_index.numbers(self._label_file.labels))] = True

    def _refresh(self) -> bool:
        """Read the table again if another program has changed it. Nothing from before can then be undone."""
        if is_stale := self._label_file.is_stale:
            self._label_file.read()
            self._read_labels()
            self._steps.clear()
        return is_stale

    def _corrections(self) -> dict[int, Correction]:
        """Return the draft's corrections of the patches that this session may still label."""
        return {
            number: correction
            for name, correction in Draft.read(self._label_file.path).corrections.items()
            if (patch := parse_id(name)) and correction.label.casefold() in self._codes
            for number in self.patch_index.numbers([patch])
            if not self._labelled[number]
        }

    def _write_corrections(self, changes: Mapping[int, Correction | None]) -> None:
        if changes:
            draft = Draft.read(self._label_file.path)
            merged = draft.corrections | {
                patch_id(*self.patch_index.patch(n)): new for n, new in changes.items()
            }
            kept = {name: correction for name, correction in merged.items() if correction}
            replace(draft, corrections=kept).write(self._label_file.path)

    def _code(self, correction: Correction) -> int:
        return self._codes[correction.label.casefold()]

    def _describe(self, number: int, correction: Correction | None) -> dict[str, Any]:
        sheet, box = self.patch_index.patch(number)
        described: dict[str, Any] = {"number": number, "sheet": sheet, "box": box}
        if correction:
            described["corrected"] = self._code(correction)
        if self._predicted is not None:
            described["predicted"] = int(self._predicted[number])
            described["conf"] = float(self.patch_index.probabilities[number].max())
        return described
