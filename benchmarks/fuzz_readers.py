"""Feeds the readers of track files, name patterns and site files with seeded damage.

    python benchmarks/fuzz_readers.py [--cases 10000] [--seed 0]

It fails if a reader raises anything but an InputError, or takes over a second of processor time.
"""

import argparse
import random
import re
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from resight.common.errors import InputError
from resight.common.times import instants, to_rfc3339
from resight.detection.track_file import TrackFile
from resight.detection.track_fitting import Video
from resight.site import Camera, read_site
from resight.site.path_pattern import PathPattern, check_path_pattern
from resight.site.start_times import check_pattern, from_name

LIMIT_S = 1
PIECES = [
    *",;|\t \n\r\"'#=[]{}./\\*%-:\0\ufeff²٣İ",
    *("-1", "0", "0.5", "1e308", "1e-320", "nan", "inf", "true", "[]", "{}", '""', "None", "car", "${A}"),
    *("9" * 20, "9" * 5000, "a" * 200_000, "[" * 2000, "1 " * 2000, "0001-01-01T00:00:00+23:00", "08:00:00"),
    *("9999-12-31", "x2", "frame", "centre_x", "PM", "+2500", "{camera}", "{plate}", "{class}"),
    *(f"%{letter}" for letter in "YymbBdjHIpMSfzZsaAUWVGuwcxXFT%"),
]
TRACK_FORMS = [
    ("", "{f},{t},{x},20,30,40,1,2,1"),
    ("", "1 {t} {f} {x} 20 30 40 -1 -1"),
    ("", "{f} {t} Car 0 0 0 {x} 20 300 60"),
    ("title\ncamera;id;frame;cx;y1;x2;h;conf;class;ignore\n", "c1;{t};{f};{x},5;20;300;40;0,5;car;0"),
]
NAMES = [
    ("%Y%m%d_%H%M%S", "ch1_20260105_080000_20260105_081000.mp4"),
    ("%Y-%m-%d/%H/%I.%M.%S %p%z", "2026-01-05/20/08.00.00 PM+0100.mp4"),
    ("%A %d %B %y %H.%M.%S.%f", "Monday 5 January 26 8.00.00.25Z.mp4"),
    ("%G-W%V-%u %H", "2026-W02-1 08.mp4"),
    ("%s", "cam_1204557781_1767600000.mp4"),
    ("{camera}/*%Y%m%d_%H%M%S*_{plate}_{class}.jpg", "north/a20260105_080000b_AB12_car.jpg"),
]
SITE = """name = "town"
time_zone = "Europe/London"
allowed_origins = ["https://example.org"]
[retention]
[[cameras]]
id = "north"
source = ["a/*.mp4", "b.mp4"]
start = 2026-01-05T08:00:00
clock_offset_s = 1.5
frame_rate = 12.5
tracks = "a.txt"
track_format = ["frame", "id", "x1", "y1", "x2", "y2"]
track_classes = { 2 = "car" }
zone = [[0, 0], [90, 0], [90, 90]]
lines = { west = [[0, 80], [90, 80]] }
rectify = [[0, 0], [9, 0], [9, 9], [0, 9]]
[[cameras]]
id = "south"
source = "rtsp://a:b@192.0.2.1/road"
[[cameras]]
id = "gate"
[[links]]
from = "north"
to = "south"
travel_time_s = [20, 80]
[[inputs]]
type = "folder"
path = "drop"
pattern = "{camera}/%Y%m%d_%H%M%S*.jpg"
cameras = ["gate"]
[[outputs]]
type = "webhook"
url = "https://example.org/hook"
secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"
"""


def damage(text: str, generator: random.Random) -> str:
    """Replace, add, repeat or drop up to three words, signs or lines."""
    for _ in range(generator.randrange(4)):
        split = generator.choice([r"%.|[\w.]+|.", r'"[^"]*"|[\w.:-]+|.', r"[^\n]+|."])
        parts = re.findall(split, text, re.DOTALL) or [""]
        at = int(len(parts) * generator.random() ** generator.choice([1, 4]))  # a file's head matters most
        piece = generator.choice(PIECES)
        parts[at] = generator.choice([piece, piece, parts[at] + piece, generator.choice(parts), ""])
        text = "".join(parts)
    return text


def track_case(generator: random.Random, path: Path) -> Callable[[], object]:
    head, line = generator.choice(TRACK_FORMS)
    frames = range(1, generator.choice([2, 4, 30]))
    rows = [line.format(f=frame, t=track, x=5 * frame + track) for frame in frames for track in (1, 2)]
    path.write_text(damage(head + "\n".join(rows), generator), encoding="utf-8")
    rate = generator.choice([None, 0.01, 1000])
    camera = Camera(id="c1", source=(path,), tracks=path, track_frame_rate=rate)
    return lambda: TrackFile(path, camera, Video((320, 240), 25, 30))


def name_case(generator: random.Random, path: Path) -> Callable[[], object]:
    pattern, name = (damage(text, generator) for text in generator.choice(NAMES))
    name = name[:255]  # as long as a file's name can be
    path.write_text(f"{pattern}\n{name}", encoding="utf-8")

    def read() -> object:
        if "{" in pattern:
            check_path_pattern(pattern)
            return PathPattern(pattern, ["north"]).read(name)
        check_pattern(pattern)
        return [to_rfc3339(instants(found.time, "Asia/Tokyo")[0]) for found in from_name(Path(name), pattern)]

    return read


def site_case(generator: random.Random, path: Path) -> Callable[[], object]:
    path.write_text(damage(SITE, generator), encoding="utf-8")
    return lambda: read_site(path)


def outcome(read: Callable[[], object]) -> str:
    try:
        read()
    except InputError:
        return "refused"
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"CRASH: {type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
    return "read"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000, help="for each reader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the first input of each failure")
    args = parser.parse_args()
    warnings.simplefilter("error")
    failures = 0
    with TemporaryDirectory() as folder:
        path = Path(folder) / "input"
        for make_case in (track_case, name_case, site_case):
            counts = Counter[str]()
            slowest_s = 0.0
            for number in range(args.cases):
                read = make_case(random.Random(f"{args.seed}-{number}"), path)
                began_s = time.process_time()
                result = outcome(read)
                took_s = time.process_time() - began_s
                slowest_s = max(slowest_s, took_s)
                result = "SLOW" if took_s > LIMIT_S else result
                counts[result] += 1
                if result not in ("read", "refused"):
                    failures += 1
                    if args.keep and counts[result] == 1:
                        (args.keep / f"{make_case.__name__}-{number}").write_bytes(path.read_bytes())
            print(f"{make_case.__name__}: {dict(counts)}; the slowest took {slowest_s:.2f} s", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
