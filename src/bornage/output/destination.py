"""Where a result and its report are to go."""

from dataclasses import dataclass
from pathlib import Path

from bornage.output.formats import check_destination, check_updatable
from bornage.output.report.page import check_report_destination


@dataclass(frozen=True)
class Destination:
    output: Path
    report: Path | None = None
    overwrite: bool = False
    update: bool = False

    @property
    def keeps_sheets(self) -> bool:
        """Only a GeoPackage holds the traced sheets, for a later update or rebuild."""
        return self.output.suffix.lower() == ".gpkg"

    def check(self) -> None:
        """Raises now what writing would raise after the long work."""
        if self.update:
            check_updatable(self.output)
        else:
            check_destination(self.output, overwrite=self.overwrite)
        if self.report:
            check_report_destination(self.report, overwrite=self.overwrite)
