"""A manifest: an `Order` in JSON, whose names start from its own folder."""

import json
import posixpath

from google.protobuf import json_format

from bornage_services.errors import ServiceError
from bornage_services.orders import SCHEME, rename
from bornage_services.v1.files_pb2 import Order

SUFFIX = ".job.json"
LARGEST_BYTES = 16 * 2**20


def read_manifest(name: str, content: bytes) -> Order:
    """Return the order in a manifest.

    `name` is that of its object. Keys may have any letter case, and dashes for underscores.
    """

    def whole(file: str) -> str:
        if file.lower().startswith(SCHEME):
            return SCHEME + file[len(SCHEME) :]
        folder = posixpath.dirname(name.removeprefix(SCHEME))
        return SCHEME + posixpath.normpath(posixpath.join(folder, file.strip().replace("\\", "/")))

    try:
        fields = json.loads(content, object_pairs_hook=_fields)
        if not isinstance(fields, dict):
            raise ValueError('it must be an object, such as {"scans": ["a.tif", "b.tif"]}')
        order = json_format.ParseDict(fields, Order())
    except Exception as error:  # what protobuf raises for odd values has no common class
        cause = " ".join(str(error).split()).encode(errors="replace").decode()
        raise ServiceError(f"{name} is no manifest: {cause[:500]}") from error
    order.format = order.format.lower().lstrip(".")
    rename(order, whole)
    return order


def _fields(pairs: list[tuple[str, object]]) -> dict[str, object]:
    spelt = {"landcover": "land_cover", "rednumbers": "red_numbers", "resolutionm": "resolution_m"}
    fields = {spelt.get(name := key.strip().lower().replace("-", "_"), name): value for key, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("a key stands twice")
    return fields
