"""Takes an order in: refuses what its names and sizes already speak against, and stores its uploads."""

import hashlib
import posixpath
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from grpc import StatusCode

from bornage.editing.rebuild import OPTIONS as REBUILD_OPTIONS
from bornage.ingestion.discovery import SCAN_SUFFIXES, is_ignored_folder
from bornage.ingestion.pages import file_of_page
from bornage.output.formats import FORMATS
from bornage.patches.tables import SUFFIXES
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Inputs, bucket_and_key, classify_object, is_foreign, listed
from bornage_services.orders import SCHEME, files_of, lacking_files, settings_of, whole_path
from bornage_services.runtime import keys
from bornage_services.runtime.retries import OutageError
from bornage_services.runtime.store import Store
from bornage_services.settings import ServiceSettings
from bornage_services.streams import first_of, received
from bornage_services.v1.files_pb2 import Delivery, Order

MOST_REPORTED_SHEETS = 100
"""All their scans lie on one worker's disk while the page is drawn."""
LONGEST_NAME, LONGEST_LAST_NAME = 1024, 255
UPLOADS_A_SHEET = 5
MOST_WARNINGS = 100
PAGE_COUNTERS = 8
"""Threads that wait for the store, so that an order of thousands of scans is taken in seconds."""


def validated(delivery: Delivery, store: Store, limits: ServiceSettings) -> Delivery:
    """Return a delivery with each scan of its folders named once, or raise if it cannot be run."""
    order = delivery.order
    settings_of(order)
    _check_uploads(delivery, limits)
    _check_count(order, len(order.scans), limits)
    uploaded = {file.name for file in delivery.uploads}
    lacking = set(lacking_files(order, lambda name: name in uploaded or file_of_page(name) in uploaded))
    for name in files_of(order):
        _check_name(name)
        if name.startswith(SCHEME):
            bucket_and_key(name.rstrip("/"), limits)
        elif name in lacking:
            raise ServiceError(
                f"{name} is neither among the uploads nor an object such as {SCHEME}BUCKET/KEY"
            )
    scans: dict[Path, str] = {}
    left_out: list[str] = []
    for name in (
        each
        for given in order.scans
        for each in _scans_of(given, order.options.recursive, store, limits, left_out)
    ):
        scans.setdefault(whole_path(order, name), name)
    _check_count(order, len(scans), limits)
    _check_output(order, len(scans))
    whole = Delivery.FromString(delivery.SerializeToString())
    whole.order.scans[:] = scans.values()
    whole.warnings[:] = [f"Left out: {reason}" for reason in left_out[:MOST_WARNINGS]]
    if len(left_out) > MOST_WARNINGS:
        whole.warnings.append(f"Left out: {len(left_out) - MOST_WARNINGS:,} more pictures and sub-folders")
    return whole


def with_pages(delivery: Delivery, store: Store, limits: ServiceSettings, job_id: str) -> Delivery:
    """Return an `admitted` delivery, whose uploads are stored, with each page of a PDF or TIFF as a scan."""
    inputs, whole = Inputs(store, limits, job_id, delivery), Delivery.FromString(delivery.SerializeToString())
    with ThreadPoolExecutor(PAGE_COUNTERS) as pool:
        scans = dict.fromkeys(chain.from_iterable(pool.map(inputs.pages, delivery.order.scans)))
    _check_count(delivery.order, len(scans), limits)
    _check_output(delivery.order, len(scans))
    whole.order.scans[:] = scans
    return whole


def check_capacity(store: Store, limits: ServiceSettings) -> None:
    """Raise if the limit of unfinished jobs is reached."""
    if len(store.entries(keys.ACTIVE, most=limits.max_waiting_jobs)) >= limits.max_waiting_jobs:
        raise ServiceError(
            f"{limits.max_waiting_jobs:,} jobs are unfinished, which is the limit: submit again later",
            StatusCode.RESOURCE_EXHAUSTED,
        )


def take_uploads(delivery: Delivery, stream: Iterator[Any], store: Store | None, job_id: str) -> str:
    """Store a stream's uploads, if a store is given, and return a digest of them and the order."""
    digest = hashlib.sha256(delivery.SerializeToString(deterministic=True))

    def chunks() -> Iterator[bytes]:
        for message in stream:
            digest.update(data := message.data)
            yield data

    with tempfile.NamedTemporaryFile() as scratch:
        for index, path in enumerate(received(delivery.uploads, repeat(Path(scratch.name)), chunks())):
            if store:
                store.upload(keys.upload(job_id, index), path)
    return digest.hexdigest()


@contextmanager
def direct_inputs(stream: Iterator[Any], store: Store, limits: ServiceSettings) -> Iterator[Inputs]:
    """Take in the order of a direct call, which is no job. Its uploads last as long as the block."""
    delivery, job_id = validated(first_of(stream, "delivery").delivery, store, limits), keys.new_job_id()
    try:
        take_uploads(delivery, stream, store, job_id)
        yield Inputs(store, limits, job_id, with_pages(delivery, store, limits, job_id))
    finally:
        discard_uploads(store, job_id)


def discard_uploads(store: Store, job_id: str) -> None:
    """Remove the uploads of an order that has made no job."""
    with suppress(OutageError):  # then the cleaner does
        store.clear(keys.upload(job_id))


def _scans_of(
    name: str, recursive: bool, store: Store, limits: ServiceSettings, left_out: list[str]
) -> list[str]:
    """The scan of this name, or those of this folder. What a folder leaves out is added to `left_out`."""
    if posixpath.splitext(name)[1].lower() in SCAN_SUFFIXES or not name.startswith(SCHEME):
        return [name]
    bucket, key = bucket_and_key(name := name.rstrip("/"), limits)
    source, folder, scans, reasons = store.of(bucket), f"{key}/" if key else "", [], {}
    found = listed(source, file_of_page(key))
    for entry in (each for each in found if each.key.startswith(folder)):
        *parents, _ = entry.key.removeprefix(folder).split("/")
        if any(map(is_ignored_folder, parents)) or is_foreign(bucket, entry.key, limits):
            continue
        if parents and not recursive:
            reasons[f"the sub-folder {name}/{parents[0]}, which --recursive would take"] = True
            continue
        is_scan, reason = classify_object(source, entry)
        scans += [f"{SCHEME}{bucket}/{entry.key}"] if is_scan else []
        reasons[f"{SCHEME}{bucket}/{entry.key}, as {reason}"] = bool(reason)
    if not (scans or {key, file_of_page(key)} & {each.key for each in found}):
        raise ServiceError(f"{name} is no object, and no scan lies directly in it", StatusCode.NOT_FOUND)
    left_out += filter(reasons.get, reasons)
    return scans or [name]


def _check_count(order: Order, sheets: int, limits: ServiceSettings) -> None:
    if sheets > limits.max_sheets or not (sheets or order.HasField("operation")):
        raise ServiceError(f"an order has 1 to {limits.max_sheets:,} scans, not {sheets:,}")


def _check_uploads(delivery: Delivery, limits: ServiceSettings) -> None:
    uploads, most = delivery.uploads, UPLOADS_A_SHEET * limits.max_sheets
    if len({file.name for file in uploads}) < len(uploads) or len(uploads) > most:
        raise ServiceError(f"an order has up to {most:,} uploads, each with a name of its own")
    for file in uploads:
        _check_name(file.name)
        if not 0 <= (size_mb := file.size_bytes / 1e6) <= limits.max_file_mb:
            raise ServiceError(f"{file.name} has {size_mb:,.1f} MB; the limit is {limits.max_file_mb:,g}")
    if (all_mb := sum(file.size_bytes for file in uploads) / 1e6) > limits.max_upload_mb:
        raise ServiceError(
            f"the uploads have {all_mb:,.1f} MB; the limit is {limits.max_upload_mb:,g}: name objects instead"
        )


def _check_name(name: str) -> None:
    last = posixpath.basename(name.rstrip("/") if name.startswith(SCHEME) else name)
    is_long = len(name.encode()) > LONGEST_NAME or len(last.encode()) > LONGEST_LAST_NAME
    if last in ("", ".", "..") or is_long or min(name) < " ":
        raise ServiceError(f"{name[:80]!r} is no name of a file")


def _check_output(order: Order, sheets: int) -> None:
    formats = [suffix.removeprefix(".") for suffix in (SUFFIXES if order.HasField("patches") else FORMATS)]
    foreign = [field.name for field, _ in order.options.ListFields() if field.name not in ("crs", "models")]
    if order.HasField("search") and (foreign or order.report or order.update):
        raise ServiceError(f"a search takes no {foreign[0] if foreign else 'report and no update'}")
    if order.HasField("operation"):
        _check_operation(order)
    if order.format and order.format not in formats:
        raise ServiceError(f"the format is one of {', '.join(formats)}, not {order.format[:20]!r}")
    if order.update and order.format not in ("", "gpkg"):
        raise ServiceError("only a GeoPackage can be updated")
    if order.report and sheets > MOST_REPORTED_SHEETS:
        raise ServiceError(f"a report shows up to {MOST_REPORTED_SHEETS} sheets, not {sheets:,}")


def _check_operation(order: Order) -> None:
    is_rebuild = order.HasField("rebuild")
    given = [field.name for field, _ in (*order.ListFields(), *order.options.ListFields())]
    own = ("rebuild", *REBUILD_OPTIONS) if is_rebuild else ("export", "scans", "report")
    name = "a rebuild" if is_rebuild else "an export"
    if foreign := [each for each in given if each not in (*own, "options", "folder", "format")]:
        raise ServiceError(f"{name} takes no {foreign[0]}")
    if not (order.rebuild.edited or order.export.result):
        raise ServiceError(f"{name} must name its result")
    if is_rebuild and order.format not in ("", "gpkg"):
        raise ServiceError("a rebuilt result is a GeoPackage: export it for another format")
