"""Write a result as GIS files, and as a page to look at."""

from bornage.output.formats import check_destination, write_custom, write_layers
from bornage.output.report.page import check_report_destination, write_report

__all__ = [
    "check_destination",
    "check_report_destination",
    "write_custom",
    "write_layers",
    "write_report",
]
