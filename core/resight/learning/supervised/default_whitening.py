"""Rebuilds the whitening that ships with resight. `make default-model` runs this."""

import sys
from pathlib import Path

import numpy as np

from resight.appearance.bands.description import WHITENING_PATH
from resight.datasets.labelled import load_vehicles
from resight.learning.supervised.whitening import fit_whitening

if __name__ == "__main__":
    manifest, from_camera, to_camera = sys.argv[1:]
    np.save(WHITENING_PATH, fit_whitening(load_vehicles(Path(manifest), from_camera, to_camera)))
