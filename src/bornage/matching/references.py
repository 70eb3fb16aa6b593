"""Reads the files that the user gives beside the scans."""

from dataclasses import dataclass, field
from pathlib import Path

from bornage.inputs.land_cover import LandCover, read_land_cover
from bornage.inputs.reference import Reference, read_reference
from bornage.inputs.register import Register, read_register
from bornage.inputs.survey import Survey
from bornage.inputs.survey_files import read_survey
from bornage.matching.valid_areas import Areas, read_areas
from bornage.settings import Settings


@dataclass(frozen=True)
class References:
    """The references hold what was read from the user's files beside the scans."""

    register: Register = field(default_factory=Register)
    survey: Survey | None = None
    land_cover: LandCover | None = None
    areas: Areas = field(default_factory=Areas)
    reference: Reference | None = None

    @classmethod
    def read(cls, settings: Settings) -> "References":
        """Read the files that the settings name."""
        return cls(
            read_register(Path(settings.register)) if settings.register else Register(),
            read_survey(Path(settings.survey)) if settings.survey else None,
            read_land_cover(Path(settings.land_cover)) if settings.land_cover else None,
            read_areas(Path(settings.areas)) if settings.areas else Areas(),
            read_reference(Path(settings.reference)) if settings.reference else None,
        )
