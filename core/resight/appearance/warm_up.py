"""Having the kernels ready before the first report comes."""

import numpy as np

from resight.appearance.bands.statistics import MIN_CROPS
from resight.appearance.cascade.correction import NO_CORRECTION, encoding_of
from resight.appearance.gallery import LoadedReport, report_of_images
from resight.appearance.scorer import read_scorer
from resight.appearance.signature import signature


def warm_up() -> None:
    """Compile, or load from the disk cache, every kernel that building, matching and signatures use."""
    report = report_of_images(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
    scorer = read_scorer()
    crops = report.crops * MIN_CROPS
    scorer.with_cameras(scorer.measure_cameras(crops, crops)).score(report, [LoadedReport(report)])
    signature(encoding_of(report.crops[0], NO_CORRECTION))
