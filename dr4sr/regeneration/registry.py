"""The sources of training data. A new one is a class and a line in `SOURCES`."""

from dr4sr.regeneration.source import SequenceSource, TargetSource
from dr4sr.regeneration.sources.controls import Duplicates, RandomSubsequences
from dr4sr.regeneration.sources.cropped import Cropped
from dr4sr.regeneration.sources.drawn import DrawnTargets
from dr4sr.regeneration.sources.inserted import Inserted
from dr4sr.regeneration.sources.reordered import Reordered
from dr4sr.regeneration.sources.repeated import Repeated
from dr4sr.regeneration.sources.sampled import Sampled
from dr4sr.regeneration.sources.self_generated import SelfGenerated
from dr4sr.regeneration.sources.stored import Generated, Mined, Original
from dr4sr.regeneration.sources.substituted import Substituted
from dr4sr.regeneration.sources.taught import TaughtTargets, ThinnedTaught, Written
from dr4sr.regeneration.sources.thinned import Thinned
from dr4sr.regeneration.sources.windows import Windows

SOURCES: dict[str, type[SequenceSource] | type[TargetSource]] = {
    "original": Original,
    "mined": Mined,
    "generated": Generated,
    "taught": TaughtTargets,
    "thinned-taught": ThinnedTaught,
    "written": Written,
    "drawn": DrawnTargets,
    "thinned": Thinned,
    "windows": Windows,
    "repeated": Repeated,
    "cropped": Cropped,
    "reordered": Reordered,
    "substituted": Substituted,
    "inserted": Inserted,
    "sampled": Sampled,
    "self-generated": SelfGenerated,
    "duplicates": Duplicates,
    "random": RandomSubsequences,
}
