"""The files of an order, fetched from uploads or allowed buckets into a folder of their own."""

import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from grpc import StatusCode
from minio.error import S3Error

from bornage.errors import BornageError, ScanError
from bornage.ingestion import open_scan
from bornage.ingestion.discovery import classify, count_pages
from bornage.ingestion.formats import HEAD_BYTES
from bornage.ingestion.pages import file_of_page, page_paths
from bornage.settings import Settings
from bornage_services.errors import ServiceError
from bornage_services.jobs.atlases import AtlasCache
from bornage_services.orders import (
    EXPORT_FOLDERS,
    FILE_OPTIONS,
    RESULT,
    SCHEME,
    beside,
    file_and_layer,
    settings_of,
    whole_path,
)
from bornage_services.runtime import keys
from bornage_services.runtime.auth import may_see
from bornage_services.runtime.store import Entry, MissingError, Store
from bornage_services.settings import ServiceSettings
from bornage_services.streams import sha256_of
from bornage_services.v1.files_pb2 import Delivery, File, Result

OWNERS = "owners/"
"""Each folder in this folder of the inbox belongs to the caller of its name."""
CACHED_FILES = 2
"""Files of many pages may take as much of a worker's disk as so many of the largest files."""
_ATLASES = AtlasCache()


@dataclass(frozen=True)
class _Source:
    store: Store
    key: str
    size: int
    etag: str


class Inputs:
    """Finds the files of an order among its uploads and in the allowed buckets."""

    def __init__(self, store: Store, limits: ServiceSettings, job_id: str, delivery: Delivery) -> None:
        self.order, self.limits, self._store = delivery.order, limits, store
        self.warnings = list(delivery.warnings)
        self._uploads = {
            file.name: _Source(store, keys.upload(job_id, index), file.size_bytes, job_id)
            for index, file in enumerate(delivery.uploads)
        }

    def path(self, name: str) -> Path:
        """Return the path that a file has on its owner's computer."""
        return whole_path(self.order, name)

    def given(self, name: str) -> Path:
        """Return a file's path as its owner wrote it, which names a sheet."""
        return Path(name.removeprefix(SCHEME))

    def versions(self, name: str) -> list[tuple[str, str]]:
        """Return the names and entity tags of a file and its side files."""
        return [(each, source.etag) for each, source in self.sources(name).items()]

    def sources(self, name: str) -> dict[str, _Source]:
        """Return those of a file and its side files that exist. A page has the file that holds it too."""
        known, names = self._uploads, dict.fromkeys([name, file_of_page(name)])
        if name.startswith(SCHEME):
            known = {}
            for bucket, key in (bucket_and_key(each, self.limits) for each in names):
                store, (stem, suffix) = self._store.of(bucket), posixpath.splitext(key)
                for each in listed(store, stem + suffix[:1]):
                    known[f"{SCHEME}{bucket}/{each.key}"] = _Source(store, each.key, each.size, each.etag)
        return {each: known[each] for each in (*names, *beside(name)) if each in known}

    def pages(self, name: str) -> list[str]:
        """Return the name of each page of a scan. Only the parts of the file that list them are fetched."""
        if not (source := self.sources(name).get(name)):
            return [name]
        path = PurePosixPath(name)
        with source.store.open(source.key, source.size) as stream:
            count = count_pages(stream, Path(path.name))
        return [name.removesuffix(path.name) + page.name for page in page_paths(path, count)]

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        """Open a temporary folder for the block.

        An error that leaves it names the files as their owner does.
        """
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(self, Path(folder))
            try:
                yield workspace
            except BornageError as error:
                error.args = (workspace.with_given_names(str(error)),)
                raise


class Workspace:
    """Holds local copies of an order's files. Each lies alone with its side files, under its own name."""

    def __init__(self, inputs: Inputs, folder: Path) -> None:
        self.inputs, self.folder = inputs, folder
        self.output = folder / f"{RESULT}.{inputs.order.format or 'gpkg'}"
        self._origins: dict[str, str] = {}
        self.base = Result()
        """Names the earlier result that the new one is made of, if there is one."""

    def fetch_base(self, name: str) -> Path:
        """Download the result that an order updates or rebuilds, and note which state of it that is."""
        path = self.fetch(name)
        self.base = Result(base_name=name, base_sha256=sha256_of(path))
        return path

    def fetch(self, name: str, folder: Path | None = None) -> Path:
        """Download a file with its side files, by default into a new folder, and return its path."""
        sources, most_mb = self.inputs.sources(name), self.inputs.limits.max_file_mb
        if not sources.keys() & {name, file_of_page(name)}:
            raise ServiceError(
                f"{name}: no such {'object' if name.startswith(SCHEME) else 'file'}", StatusCode.NOT_FOUND
            )
        folder = folder or Path(tempfile.mkdtemp(dir=self.folder))
        self._origins[f"{folder}/"] = name.removesuffix(posixpath.basename(name))
        for each, source in sources.items():
            if source.size > most_mb * 1e6:
                raise ServiceError(f"{each} has {source.size / 1e6:,.0f} MB; the limit is {most_mb:,g}")
            path = folder / posixpath.basename(each)
            if each != name and each == file_of_page(name):
                room = CACHED_FILES * most_mb * 1e6
                _ATLASES.link(source.store, source.key, source.etag, source.size, path, most_bytes=room)
            else:
                source.store.download(source.key, path)
        return folder / posixpath.basename(name)

    def fetch_scan(self, name: str, folder: Path | None = None) -> Path:
        """Download a scan, and raise if it has more pixels than the limit."""
        path, zoom = self.fetch(name, folder), max(self.inputs.order.options.zoom, 1)
        with open_scan(path) as scan:
            check_pixels(path, scan.width_px * zoom, scan.height_px * zoom, self.inputs.limits)
        return path

    def settings(self, *needed: str) -> Settings:
        """Return the order's settings, with local files for the options that are `needed`, or for all."""
        files: dict[str, str | None] = dict.fromkeys(FILE_OPTIONS)
        for option in needed or FILE_OPTIONS:
            file, layer = file_and_layer(getattr(self.inputs.order.options, option))
            files[option] = f"{self.fetch(file)}{layer}" if file else None
        return settings_of(self.inputs.order, **files)

    def results(self) -> list[File]:
        """Return the files that were written for the result."""
        files = sorted(path for path in self.folder.iterdir() if path.is_file())
        files += sorted(
            path for name in EXPORT_FOLDERS for path in self.folder.glob(f"{name}/**/*") if path.is_file()
        )
        return [
            File(name=str(path.relative_to(self.folder)), size_bytes=path.stat().st_size) for path in files
        ]

    def with_given_names(self, message: str) -> str:
        """Return a message with the owner's names in place of the paths of local copies."""
        for folder, origin in self._origins.items():
            message = message.replace(folder, origin)
        return message.replace(f"{self.folder}/", "")


def bucket_and_key(name: str, limits: ServiceSettings) -> tuple[str, str]:
    """Return where an object lies, or raise if the caller may not name it."""
    bucket, _, key = name.removeprefix(SCHEME).partition("/")
    if bucket not in limits.readable_buckets or {".", "..", ""} & set(key.split("/") if key else ()):
        raise ServiceError(
            f"{name} is no object of an allowed bucket: {', '.join(limits.readable_buckets)}",
            StatusCode.PERMISSION_DENIED,
        )
    if is_foreign(bucket, key, limits):
        raise ServiceError(
            f"{name} lies in another caller's folder of the inbox", StatusCode.PERMISSION_DENIED
        )
    return bucket, key


def owner_of(inbox_key: str) -> str:
    """Return the caller in whose folder of the inbox an object lies, or nothing for the common part."""
    return inbox_key.split("/")[1] if inbox_key.startswith(OWNERS) else ""


def is_foreign(bucket: str, key: str, limits: ServiceSettings) -> bool:
    """Return whether an object lies in a folder of the inbox that is closed to the caller."""
    return bucket == limits.inbox and bool(owner := owner_of(key)) and not may_see(owner)


def classify_object(store: Store, entry: Entry) -> tuple[bool, str]:
    """Return whether an object of a folder is a scan, and if it is a picture that is left out, the reason."""

    def head() -> bytes:
        with suppress(MissingError), store.open(entry.key, entry.size) as stream:
            return stream.read(HEAD_BYTES)
        return b""

    return classify(entry.key, head)


def listed(store: Store, prefix: str) -> list[Entry]:
    """Return the objects under a prefix, or raise a message for the client if the bucket refuses."""
    try:
        return store.entries(prefix)
    except S3Error as error:
        raise ServiceError(f"cannot read {SCHEME}{store.bucket}/{prefix}: {error.message}") from error


def check_pixels(name: object, width_px: float, height_px: float, limits: ServiceSettings) -> None:
    """Raise if a picture has more pixels than the limit."""
    if (megapixels := width_px * height_px / 1e6) > limits.max_megapixels:
        raise ScanError(f"{name} has {megapixels:,.0f} megapixels; the limit is {limits.max_megapixels:,g}")
