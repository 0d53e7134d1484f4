"""Settings that only a later stage reads, checked before the first one starts."""

from dr4sr.config.schema import Config, Variant
from dr4sr.config.typed import arguments_for
from dr4sr.errors import UserError, unknown
from dr4sr.losses.registry import check_loss
from dr4sr.models.sasrec import SASRec
from dr4sr.regeneration.mixture import check_shares, source_arguments
from dr4sr.regeneration.sources import SOURCES


def check_later_stages(config: Config, variant: Variant) -> None:
    for source in (*variant.shares, *config.sources):
        source_arguments(source, config.sources)
    check_shares(variant.shares)
    check_loss(config.loss)
    check_loss(config.embedding.loss)
    for source in config.personalizer.exempt:
        if source not in SOURCES:
            raise unknown("source in personalizer.exempt:", source, SOURCES)
    width = config.regenerator.width
    if width % config.regenerator.heads:
        raise UserError(
            f"The setting regenerator.heads ({config.regenerator.heads}) must divide "
            f"regenerator.width ({width})."
        )
    shape = {"width": width, "max_length": config.pairing.max_length}
    SASRec(**shape, **arguments_for(SASRec, config.embedding.args, "embedding.args", tuple(shape)))
