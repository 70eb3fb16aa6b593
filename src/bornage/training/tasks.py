"""The networks that can be trained, by name."""

from bornage.training.finder import FinderTask
from bornage.training.lines import LinesTask
from bornage.training.reader import ReaderTask
from bornage.training.symbols import SymbolsTask
from bornage.training.task import Task

TASKS: dict[str, Task] = {
    task.name: task for task in (LinesTask(), FinderTask(), ReaderTask(), SymbolsTask())
}
