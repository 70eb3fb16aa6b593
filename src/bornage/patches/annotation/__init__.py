"""Serves a local web page for labelling patches."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import get_args

from bornage.arguments import File, Files, Progress, no_progress, paths
from bornage.errors import SettingsError, check_between
from bornage.ingestion import find_scans
from bornage.patches.annotation.label_file import Draft, LabelFile
from bornage.patches.annotation.patch_index import PatchIndex
from bornage.patches.annotation.server import Server
from bornage.patches.annotation.session import Session
from bornage.patches.cutting import describe
from bornage.patches.labels import tidy_label
from bornage.patches.metadata import metadata_of
from bornage.patches.model import InputGeometry, open_classifier
from bornage.patches.options import SIZE, Length, Order

MOST_SHEETS = 100
"""Each stays decoded in the temporary folder, at 3 MB a megapixel."""
KEYS = "1234567890abcdefhijklmnopqrtvw"
"""One for each label. G, S and U are taken."""
WIDEST_CONTEXT = 5


@contextmanager
def annotating(
    sheets: Files,
    output: File,
    labels: Sequence[str] = (),
    *,
    size: str | None = None,
    order: Order = "random",
    models: File | None = None,
    context: float = 1,
    crs: str | None = None,
    metadata: File | None = None,
    port: int = 0,
    progress: Progress = no_progress,
) -> Iterator[str]:
    """Serves the page while the block lasts, and gives its address. Labels are added to `output`."""
    orders = [name for name in get_args(Order) if models or name != "doubt"]
    if order not in orders:
        raise SettingsError(f"--order must be one of {', '.join(orders)}; 'doubt' needs --models")
    check_between("context", context, 0, WIDEST_CONTEXT)
    if not 1 <= len(scans := find_scans(paths(sheets))) <= MOST_SHEETS:
        raise SettingsError(f"label 1 to {MOST_SHEETS} sheets at a time, not {len(scans)}")
    table = Path(metadata) if metadata else None
    described = [describe(scan, metadata_of(scan, table), crs) for scan in scans]
    network = open_classifier(Path(models)) if models else None
    classes = network.card.classes if network else []
    if is_new := not Path(output).exists():
        _offered_labels(labels, Draft(), (), classes)
    label_file, draft = LabelFile(Path(output)), Draft() if is_new else Draft.read(Path(output))
    draft.labels = offered = _offered_labels(labels, draft, label_file.labels.values(), classes)
    widths = Counter(box.width for _, box in label_file.labels).most_common(1)
    usual = (
        InputGeometry.of(network.card).size if network else draft.size or (widths[0][0] if widths else SIZE)
    )
    draft.size = str(size or usual)
    patch_index = PatchIndex(described, Length.parse(draft.size, "px"))
    patch_index.check(label_file.labels, output)
    draft.write(Path(output))
    with ExitStack() as stack:
        patch_index.load(stack, network, progress)
        setup = {
            "keys": KEYS,
            "orders": orders,
            "order": order,
            "context": context,
            "file": Path(output).name,
        }
        try:
            server = Server(
                port, Session(patch_index, label_file, offered, classes), {**setup, "model": bool(network)}
            )
        except OSError as error:
            raise SettingsError(f"cannot serve on port {port}: {error.strerror}") from error
        stack.enter_context(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(server.shutdown)
        yield server.address


def _offered_labels(
    given: Sequence[str], draft: Draft, saved: Iterable[str], classes: Sequence[str]
) -> list[str]:
    """Return the labels in the order of their keys, each spelt as the table mostly spells it.

    The last session's keys stay, unless `given` is a whole new list that names every label in use.
    """
    used = [label for label, _ in Counter(saved).most_common()]
    used += [correction.label for correction in draft.corrections.values()]
    given = list(filter(None, map(tidy_label, given)))
    is_whole = len(given) > 1 and set(map(str.casefold, used)) <= set(map(str.casefold, given))
    ordered = [*([] if is_whole else draft.labels), *given, *sorted(used), *map(tidy_label, classes)]
    spellings = {label.casefold(): label for label in reversed([*used, *ordered])}
    offered = list(dict.fromkeys(spellings[label.casefold()] for label in ordered if label))
    if not 2 <= len(offered) <= len(KEYS):
        raise SettingsError(f"give 2 to {len(KEYS)} labels, like --label no --label railspace")
    return offered
