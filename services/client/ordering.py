"""An order and its uploads, from what a user says."""

import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bornage.arguments import File, Files, paths
from bornage.errors import ScanError, SettingsError
from bornage.models.card import model_folders, read_card
from bornage.settings import Settings
from bornage_services.orders import FILE_OPTIONS, SCHEME, beside, files_of, lacking_files
from bornage_services.v1.files_pb2 import Delivery, Options, Order


def named(file: File) -> str:
    """Return a file's name in an order. It restores the slash of s3:// that a `Path` has lost."""
    name, is_object = re.subn(r"^s3:/+", SCHEME, Path(file).as_posix())
    try:
        name.encode()
    except UnicodeEncodeError:
        raise ScanError(f"{name!a}: the name is not valid UTF-8, so rename the file") from None
    return name.rstrip("/") if is_object else name


def order_of(scans: Files, models: File | Mapping[str, str] | None, **fields: Any) -> Order:
    """Return the order for some files, folders or objects.

    `models` is a folder of models that the cluster serves too, or their versions by task.
    """
    from bornage.ingestion import find_scans  # asking about a job need not load GDAL

    given = list(map(named, paths(scans)))
    order = Order(folder=named(Path.cwd()), **fields)
    files = find_scans(
        (Path(name) for name in given if not name.startswith(SCHEME)), recursive=order.options.recursive
    )
    order.scans.extend(
        [*(named(_direct(file)) for file in files), *(name for name in given if name.startswith(SCHEME))]
    )
    if isinstance(models, str | os.PathLike):
        models = {card.task: card.version for card in map(read_card, model_folders(Path(models)))}
    order.options.models.update(models or {})
    return order


def scans_of_result(result: File, scan_folder: File | None) -> list[str]:
    """Return the names of a result's scans: a folder of objects, or files on this computer."""
    from bornage.editing.export import sheets_with_scans
    from bornage.editing.result import Result

    if scan_folder and named(scan_folder).startswith(SCHEME):
        return [named(scan_folder)]
    if named(result).startswith(SCHEME):
        return list(order_of(scan_folder or [], None).scans)
    with Result(result).reading() as sheets:
        found = sheets_with_scans(sheets, Path(result).parent, Path(scan_folder) if scan_folder else None)
    return [named(sheet.source) for sheet in found]


def _direct(scan: Path) -> Path:
    """An update knows a scan by where it really lies, and the server cannot follow our links."""
    real = scan.parent.resolve()
    return scan if real == Path(os.path.normpath(scan.parent.absolute())) else real / scan.name


def options_of(**settings: Any) -> Options:
    """Return the keywords of `Settings` as an order's options."""
    usual = asdict(Settings())
    fields = {name: value for name, value in asdict(Settings(**settings)).items() if value != usual[name]}
    if "device" in fields:
        raise SettingsError("a job takes no device: the cluster's networks run where its Triton does")
    fields.update({name: named(fields[name]) for name in FILE_OPTIONS if name in fields})
    fields.update({"scale": int(fields["scale"])} if "scale" in fields else {})
    return Options(**fields)


def delivery_of(order: Order) -> Delivery:
    """Return an order with the list of the files to upload. It raises if one is missing."""
    from bornage.ingestion import scan_file
    from bornage.ingestion.pages import file_of_page

    if lacking := lacking_files(order, lambda name: scan_file(Path(name)).is_file()):
        raise ScanError(
            f"{lacking[0]}: {'not a regular file' if Path(lacking[0]).exists() else 'no such file'}"
        )

    def file_of(page: str) -> str:
        return page if Path(page).exists() else file_of_page(page)

    names = [name for name in files_of(order) if not name.startswith(SCHEME)]
    uploads = dict.fromkeys(
        each for name in names for each in (file_of(name), *beside(name)) if Path(each).is_file()
    )
    delivery = Delivery(order=order)
    for name in uploads:
        delivery.uploads.add(name=name, size_bytes=Path(name).stat().st_size)
    return delivery
