"""The sources of training data. A new one is a class and a line in `SOURCES`."""

from dr4sr.regeneration.source import SequenceSource, TargetSource
from dr4sr.regeneration.sources.controls import Duplicates, RandomSubsequences
from dr4sr.regeneration.sources.drawn import DrawnTargets
from dr4sr.regeneration.sources.rivals import Repeated, Windows
from dr4sr.regeneration.sources.stored import Generated, Mined, Original
from dr4sr.regeneration.sources.thinned import Thinned

SOURCES: dict[str, type[SequenceSource] | type[TargetSource]] = {
    "original": Original,
    "mined": Mined,
    "generated": Generated,
    "drawn": DrawnTargets,
    "thinned": Thinned,
    "windows": Windows,
    "repeated": Repeated,
    "duplicates": Duplicates,
    "random": RandomSubsequences,
}
