"""Runs object detection in this process: every image in turn, and then the merge."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bornage.arguments import File, Files, Progress, no_progress, paths
from bornage.errors import BornageError, ModelError, SettingsError, SkippedScanWarning
from bornage.ingestion import find_scans
from bornage.ingestion.pool import tile_pool
from bornage.layers import Layers
from bornage.models.card import SHIPPED, find_model
from bornage.models.engine import LocalModels, OnnxNetwork
from bornage.objects.model import OUTPUTS, TASK
from bornage.objects.options import Options
from bornage.objects.result import Result, check_output, merge_findings
from bornage.objects.search import check_options, search_image
from bornage.settings import Device


def detect(
    images: Files,
    models: File,
    output: File | None = None,
    *,
    overwrite: bool = False,
    device: Device = "cpu",
    **options: Any,
) -> Layers:
    """Find objects in images or folders, and return the layers. The keywords are those of `Options`.

    An image that fails among others gives a `SkippedScanWarning`. If all fail, a `BornageError` is raised.
    """
    if output:
        check_output(Path(output), overwrite=overwrite)
    result = run(paths(images), Path(models), Options(**options), device=device)
    for cause in result.failures:
        warnings.warn(cause, SkippedScanWarning, stacklevel=2)
    if output:
        result.write(Path(output), overwrite=overwrite)
    return result.layers


def run(
    images: Sequence[Path],
    models: Path,
    options: Options,
    progress: Progress = no_progress,
    device: Device = "cpu",
) -> Result:
    """Search every image and merge the findings. Images that fail are listed in the result."""
    if find_model(TASK, models) == SHIPPED / TASK:
        raise ModelError(
            f"{models} holds no model of objects, and none is shipped: see `bornage objects train`"
        )
    network = OnnxNetwork(TASK, OUTPUTS, LocalModels(models, device))
    check_options(options, network.card)
    if not (scans := find_scans(images)):
        raise SettingsError("no image was given")
    findings, failures = [], []
    with tile_pool() as pool:
        for index, path in enumerate(scans):
            progress(path.stem, "searching", index / len(scans))
            try:
                findings.append(search_image(path, options, network, pool.map))
            except BornageError as error:
                failures.append(str(error))
    return merge_findings(findings, failures)
