"""The networks that can be trained, by name."""

from bornage.training.finder import FinderSubject
from bornage.training.lines import LinesSubject
from bornage.training.reader import ReaderSubject
from bornage.training.subject import Subject
from bornage.training.symbols import SymbolsSubject

SUBJECTS: dict[str, Subject] = {
    each.name: each for each in (LinesSubject(), FinderSubject(), ReaderSubject(), SymbolsSubject())
}
