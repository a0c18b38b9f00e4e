"""The examples of the Python API's page, and the files that they read."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from resight.appearance.cascade.model import load_model
from resight.imaging.crops import encode_crop
from tests.support.samples import CAMERAS, crop

PAGE = Path(__file__).parents[2] / "docs/reference/python.md"
VEHICLES = range(14, 20)


def write_examples(folder, road):
    """Write the page's examples as one script, with the files that it reads. Return the script's path."""
    manifest = ["image,camera,vehicle"]
    for camera in CAMERAS:
        (folder / camera).mkdir()
        for vehicle in VEHICLES:
            (folder / camera / f"{vehicle}.jpg").write_bytes(encode_crop(crop(vehicle, camera)))
            manifest.append(f"{camera}/{vehicle}.jpg,{camera},{vehicle}")
    (folder / "test.csv").write_text("\n".join(manifest))

    default = load_model()
    replace(default, weights=default.weights * 1.01).save(folder / "north-south.npz")
    shutil.copytree(road.site_file.parent, folder, dirs_exist_ok=True)

    script = folder / "examples.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)))
    return script
