"""Having the kernels ready before the first report comes."""

import numpy as np

from resight.identification.encoding import Encoding
from resight.identification.identifier import build_identifier
from resight.identification.model import Model
from resight.identification.views import compare_views


def warm_up(model: Model) -> None:
    """Compile, or load from the disk cache, every kernel that building, matching and signatures use."""
    encoding = Encoding(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
    compare_views([build_identifier(encoding, model)], [encoding], model)
