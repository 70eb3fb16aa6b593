"""A job as it passes through the pipeline, and the steps that trace and place its scans."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bornage.arguments import Progress
from bornage.batch import to_common_crs
from bornage.errors import BornageError, CheckpointError, GeoreferenceError, ScanError, cause_of
from bornage.ingestion import Sheet
from bornage.ingestion.pool import staggered, tile_pool
from bornage.layers import Layers
from bornage.layers.quality import gathered
from bornage.matching import References, Tracing, match_sheets, placement
from bornage.matching.steps import JoinedBlock
from bornage.pipeline.checkpoints import Checkpoints
from bornage.pipeline.preflight import CheckedJob, PlannedScan, scan_key
from bornage.pipeline.tracer import Traced, Tracer
from bornage.settings import Settings
from bornage.storage.operations import Transform
from bornage.storage.sheets import SheetStore
from bornage.tiling import Grid
from bornage.vectorization import SheetGraph


@dataclass(frozen=True)
class TracedScan:
    """A traced scan is a sheet, with the key under which its graph waits on disk."""

    sheet: Sheet
    key: str
    replaces: bool = False
    """Whether it takes the place of the sheet of its name in an earlier result."""
    motion: Transform | None = None
    """From the working pixels of that sheet to its own, unless they are the same."""


@dataclass(frozen=True)
class Job:
    """A job holds the scans of a run once they are traced. Their graphs are loaded one at a time."""

    settings: Settings
    references: References
    earlier: SheetStore | None
    """The sheets of the result that is updated."""
    scans: Sequence[TracedScan]
    load_graph: Callable[[str], SheetGraph]
    """Gives the graph of a key, in working pixels."""
    models: str
    errors: Mapping[str, BornageError] = field(default_factory=dict)
    """The error of each scan that was left out, by its path."""
    resumed: int = 0
    """How many sheets an interrupted run had traced."""
    blocks: Iterable[JoinedBlock] | None = None
    """All its blocks, if a `BlockJoiner` has joined them. Only a new GeoPackage uses them."""

    @property
    def sheets(self) -> tuple[Sheet, ...]:
        """The sheets of the scans that were given."""
        return tuple(scan.sheet for scan in self.scans)

    @property
    def failures(self) -> dict[str, str]:
        """The cause for each scan that was left out."""
        return {path: str(error) for path, error in self.errors.items()}

    def tracing(self, scan: TracedScan, references: References) -> Tracing:
        """Return a scan's tracing, with its numbers chosen and its valid area."""
        return Tracing.of(scan.sheet, self.load_graph(scan.key), self.settings, references, self.models)

    def layers(self) -> Layers:
        """Match the sheets, and return the layers in memory."""
        scans = {scan.sheet.name: scan for scan in self.scans}
        return gathered(
            match_sheets(
                self.sheets,
                lambda sheet: self.tracing(scans[sheet.name], self.references).placed(sheet),
                self.settings,
                self.references,
            )
        )


def trace_scans(checked: CheckedJob, checkpoints: Checkpoints, progress: Progress, grid: Grid) -> Job:
    """Take each scan as far as its graph, unless a checkpoint or the earlier result has that already."""
    settings, earlier, survey = checked.settings, checked.earlier, checked.survey
    tracer = Tracer(settings, grid, progress, survey)
    stored = {each.key: name for name, each in earlier.stored.items()} if earlier else {}
    traced: dict[Path, TracedScan] = {}
    errors: dict[str, BornageError] = {}
    resumed, begun = 0, set()

    def trace(pool: Executor, scan: PlannedScan) -> Generator[None, None, None]:
        nonlocal resumed
        with _failing_alone(scan.path, errors), ExitStack() as stack:
            key = scan_key(scan.path, scan.scale, settings, survey, grid, tracer.models)
            finish: Callable[[], Traced]
            if sheet := _checkpointed(checkpoints, key):
                resumed += key not in begun
            elif earlier and key in stored:
                found = earlier.stored[stored[key]].sheet, earlier.tracing(stored[key]).graph
                finish = lambda: found  # noqa: E731
            else:
                finish = stack.enter_context(tracer.begin(pool, scan.path, scan.name, scan.scale))
            begun.add(key)
            yield
            progress(scan.name, "ingestion", (checked.scans.index(scan) + 1) / len(checked.scans))
            if not sheet:
                sheet, graph = finish()
                checkpoints.put(key, sheet, graph)
            traced[scan.path] = TracedScan(scan.described(sheet), key)

    progress(checked.scans[0].name, "ingestion", 0)
    with tile_pool() as pool:
        staggered(trace(pool, scan) for scan in checked.scans)
    progress("result", "matching", 0)
    paths = [scan.path for scan in checked.scans]
    return Job(
        settings,
        checked.references,
        earlier,
        [traced[path] for path in paths if path in traced],
        lambda key: checkpoints.get(key)[1],
        tracer.models,
        {name: errors[name] for name in map(str, paths) if name in errors},
        resumed,
    )


def place_sheets(job: Job) -> Job:
    """Give each sheet its georeference in the result's CRS, searching for those that have none.

    A sheet that cannot be in that CRS is left out. One that is not found is kept, and named among the errors.
    """
    job = _in_common_crs(job)
    store, scans = job.earlier, {scan.sheet.name: scan for scan in job.scans}
    others = (
        [sheet for sheet in store.sheets if sheet.name not in scans and sheet.georeference.is_placed]
        if store
        else []
    )
    unchanged = (
        [name for name, each in store.stored.items() if name not in scans or scans[name].key == each.key]
        if store
        else []
    )

    def load(sheet: Sheet) -> SheetGraph:
        return (
            store.tracing(sheet.name).graph
            if store and sheet.name not in scans
            else job.load_graph(scans[sheet.name].key)
        )

    sheets, given = [*job.sheets, *others], job.references
    survey = given.survey or (store.references.survey if store else None)
    sheets = placement.place_sheets(
        sheets,
        placement.Graphs(sheets, load),
        job.settings,
        reference=given.reference,
        survey=survey,
        fixed=unchanged,
    )
    errors, is_placed = dict(job.errors), any(sheet.georeference.is_placed for sheet in sheets)
    kept = "Its tracing is kept for rebuild --gcps"
    if given.survey and not is_placed and all(map(given.survey.will_place, sheets)):
        given, kept = replace(given, survey=None, land_cover=None), f"{kept} --survey"
    for sheet in sheets:
        if not sheet.georeference.is_placed and (is_placed or placement.NOT_FOUND in sheet.georeference.note):
            cause = " ".join(
                filter(None, [f"{sheet.source} has no georeference.", sheet.georeference.note, kept])
            )
            errors[str(sheet.source)] = GeoreferenceError(cause)
    placed = [replace(scan, sheet=sheet) for scan, sheet in zip(job.scans, sheets, strict=False)]
    return replace(job, scans=placed, errors=errors, references=given)


def _in_common_crs(job: Job) -> Job:
    """Leave out the sheets that cannot be in the result's CRS. It raises if none is left."""
    errors, scans = dict(job.errors), []
    like = job.earlier.first if job.earlier else None
    if like and placement.NOT_FOUND in like.georeference.note:
        like = None  # it lies in pixels only for want of a place
    verdicts = (
        to_common_crs(job.sheets, like, keep_unplaced=not job.settings.is_in_pixels) if job.scans else []
    )
    for scan, verdict in zip(job.scans, verdicts, strict=True):
        if isinstance(verdict, Sheet):
            scans.append(replace(scan, sheet=verdict))
        else:
            errors[str(scan.sheet.source)] = verdict
    if not scans:
        first, *more = errors.values()
        raise ScanError(f"all {len(errors)} scans failed, the first with: {first}") if more else first
    return replace(job, scans=scans, errors=errors)


@contextmanager
def _failing_alone(path: Path, errors: dict[str, BornageError]) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except BornageError as error:
        errors[str(path)] = type(error)(str(error))  # without the frames, which hold the sheet's arrays
    except Exception as error:  # whatever it is, it must not cost a night's other sheets
        errors[str(path)] = ScanError(f"{path}: could not be vectorized ({cause_of(error)})")


def _checkpointed(checkpoints: Checkpoints, key: str) -> Sheet | None:
    with suppress(CheckpointError):
        return checkpoints.get(key)[0]
    return None
