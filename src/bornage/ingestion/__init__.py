"""Reads a scan of any format as RGB tiles at the networks' resolution, with the way back to the map."""

from bornage.ingestion.discovery import find_scans
from bornage.ingestion.pages import scan_digest, scan_file
from bornage.ingestion.paper import paper_colour
from bornage.ingestion.photos import describe_photo, open_photo
from bornage.ingestion.reader import SheetReader, open_sheet
from bornage.ingestion.scan import Scan, open_scan
from bornage.ingestion.sheet import Sheet, Tile

__all__ = [
    "Scan",
    "Sheet",
    "SheetReader",
    "Tile",
    "describe_photo",
    "find_scans",
    "open_photo",
    "open_scan",
    "open_sheet",
    "paper_colour",
    "scan_digest",
    "scan_file",
]
