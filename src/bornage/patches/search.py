"""Predicts a series of sheets into one file, and scores such a file."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from bornage.arguments import File, Files, Progress, no_progress, paths
from bornage.errors import GeoreferenceError, ScanError, TableError
from bornage.ingestion import find_scans
from bornage.ingestion.pool import tile_pool
from bornage.inputs.sheet_names import name_key
from bornage.patches.columns import LABEL
from bornage.patches.ids import by_name, parse_id
from bornage.patches.labels import read_labels
from bornage.patches.metadata import check_metadata
from bornage.patches.model import open_classifier
from bornage.patches.options import PatchOptions
from bornage.patches.plot import check_plot_destination, write_plot
from bornage.patches.prediction import predict_sheet
from bornage.patches.reading import read_patches
from bornage.patches.scores import scores_of
from bornage.patches.writing import Tally, check_patches_destination, write_patches
from bornage.settings import Device


def predict(
    sheets: Files,
    models: File,
    output: File,
    *,
    size: str | None = None,
    crs: str | None = None,
    metadata: File | None = None,
    plot: File | None = None,
    device: Device = "cpu",
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Tally:
    """Writes a label for every patch. A sheet that cannot be read is left out, unless all are."""
    options = PatchOptions(size, crs, Path(metadata) if metadata else None)
    check_patches_destination(Path(output), overwrite=overwrite)
    if plot:
        check_plot_destination(Path(plot), overwrite=overwrite)
    scans = list(by_name(find_scans(paths(sheets))).values())
    if options.metadata:
        check_metadata(options.metadata, scans)
    network = open_classifier(Path(models), device)
    failures: list[Exception] = []

    def tables() -> Iterator[pa.Table]:
        with tile_pool() as pool:
            for number, scan in enumerate(scans):
                progress(scan.name, "predicting", number / len(scans))
                try:
                    yield predict_sheet(scan, options, network, pool.map)
                except (ScanError, GeoreferenceError) as error:
                    failures.append(error)
        if failures and len(failures) == len(scans):
            raise failures[0]

    tally = write_patches(tables(), Path(output), overwrite=overwrite)
    tally.failures += map(str, failures)
    if plot:
        write_plot(output, plot, scans, overwrite=overwrite)
    return tally


def evaluate(patches: File, labels: Files) -> dict[str, float]:
    """F1, precision and recall of a result, over the labelled patches. It must hold them all."""
    truth = {(Path(sheet).stem, box): label for (sheet, box), label in read_labels(paths(labels)).items()}
    spellings = {label.casefold(): label for label in truth.values()}
    found = {}
    for table in read_patches(Path(patches), ["image_id"]):
        for name, label in zip(table["image_id"].to_pylist(), table[LABEL].to_pylist(), strict=True):
            if (parsed := parse_id(name or "")) and (
                patch := (Path(name_key(parsed[0])).stem, parsed[1])
            ) in truth:
                found[patch] = spellings.get(label.casefold(), label)
    if missing := truth.keys() - found.keys():
        sheet, box = min(missing)
        raise TableError(
            f"{patches} lacks {len(missing)} of the {len(truth)} labelled patches, such as {tuple(box)} of "
            f"{sheet}: predict every labelled sheet, at the size of the labels and with none of them masked"
        )
    return scores_of(list(truth.values()), [found[patch] for patch in truth])
