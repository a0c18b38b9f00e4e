"""Having the kernels ready before the first report comes."""

import numpy as np

from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import load_model
from resight.appearance.cascade.views import compare_views


def warm_up() -> None:
    """Compile, or load from the disk cache, every kernel that building, matching and signatures use."""
    model = load_model()
    encoding = Encoding(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
    compare_views([build_identifier(encoding, model)], [encoding], model)
