"""Write a sample of each stored format, from simulated vehicles: `python -m tests.formats.make FOLDER`.

Run it into a new folder whenever a format changes. A folder that has been released is never written again.
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import redis

from resight.appearance.cascade.model import load_model
from resight.appearance.keypoints.file import save_descriptors
from resight.appearance.scorer import LinkScorer
from resight.datasets.labelled import LabelledVehicle
from resight.detection.health.faults import Fault
from resight.learning.keypoints.train import train_descriptors
from resight.learning.supervised.train import train
from resight.links.history import TrainingOutcome
from resight.networks.embedding import Embedding
from resight.site.inputs import FolderInput
from resight_service.ingest.inputs.snapshot_files import SnapshotFiles
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.keys import Keys
from resight_service.storage.outputs import LEASE_POOL, OutputHealth, Place
from resight_service.storage.processes import SiteFile
from resight_service.storage.server import private_redis
from tests.formats.make_history import write_history
from tests.support.networks import write_embedding
from tests.support.running import KEY, accept_and_drain, api_on, drain, unsigned
from tests.support.samples import crop, masked, report, traffic
from tests.support.sheets import draw_sheet, true_answer

SITE = """\
name = "kept"
time_zone = "Europe/London"
lateness_s = 300
allowed_origins = ["https://wall.example.org"]

[retention]
crops = "36500 d"
reports = "36500 d"
statistics = "36500 d"
audit = "36500 d"
memory_budget_mb = 500

[[cameras]]
id = "north"
clock_offset_s = 0

[[cameras]]
id = "south"
zone = [[0, 35], [320, 35], [320, 120], [0, 120]]
line = [[0, 80], [320, 80]]

[[links]]
from = "north"
to = "south"
max_travel_time_s = 300
embedding = "embedding.onnx"
length_m = 600

[[links]]
from = "south"
to = "north"
travel_time_s = [900, 1000]
to_direction = "up"
model = "model.npz"
descriptors = "descriptors.npz"
"""
# A new model starts a link's learning again, so most of the traffic comes after it.
REPORTS_BEFORE_LEARNED_MODEL = 14
ROUTES = (
    "reports",
    "matches",
    "reviews",
    "journeys",
    "links",
    "links/north/south/history",
    "links/north/south/plate-accuracy",
    "travel-times",
    "volumes",
    "movements?camera=north",
    "origin-destination",
    "keys",
    "audit",
    "dead-letters",
    "validations",
    "watchlist",
    "watchlist/alerts",
)


def write_files(folder):
    """Write a site file with its model and descriptors, each kind of template, and a crop to score."""
    vehicles = []
    for number in range(100, 132):
        mirrored = crop(number, "south")[:, ::-1].copy()
        vehicles.append(LabelledVehicle([crop(number, "north")], [mirrored]))
    train(vehicles).save(folder / "model.npz")
    model = load_model(folder / "model.npz")
    write_descriptors(folder / "descriptors.npz", vehicles, model)
    embedding = Embedding(write_embedding(folder / "embedding.onnx"))
    cascade, describer, embedder = LinkScorer(model, embedding=embedding).template_builders
    (vector,) = embedder.templates(report(1, "north", 0))
    (folder / "vector.bin").write_bytes(vector)
    (identifier,) = cascade.templates(report(100, "north", 0))
    (description,) = describer.templates(report(1, "north", 0))
    (folder / "bands.bin").write_bytes(description)
    (folder / "identifier.bin").write_bytes(identifier)
    (folder / "later.jpg").write_bytes(report(100, "south", 0).crops[0])
    (folder / "site.toml").write_text(SITE)


def write_descriptors(path, vehicles, model):
    """Write learned descriptors whose projection is cut down, as only its form matters."""
    seen_twice = [LabelledVehicle(vehicle.earlier, vehicle.earlier) for vehicle in vehicles]
    learned, calibration = train_descriptors(seen_twice, model)
    small_projection = replace(
        learned.projection,
        axes=learned.projection.axes[:, :4],
        landmarks=np.ones((3, 4)),
        centre=np.zeros(3),
        weights=np.eye(3),
    )
    save_descriptors(learned._replace(projection=small_projection), calibration, path)


def write_backup(folder, url, data_dir):
    """Write a backup that holds every kind of stored data, and the API's answers about it."""
    file, site = SiteFile.read(folder / "site.toml")
    with closing(Store(url, site)) as store, redis.Redis.from_url(url) as client:
        store.processes.publish(file.model_copy(update={"path": Path("site.toml")}))
        dead_letter = replace(report(50, "south", 1), crops=(b"spoilt",))
        reports = [with_overlay_at_north(with_labels(sent)) for sent in traffic(30)]
        accept_and_drain(store, [*reports[:REPORTS_BEFORE_LEARNED_MODEL], dead_letter])
        use_a_learned_model(store)
        watch(store, 20)
        accept_and_drain(store, [*reports[REPORTS_BEFORE_LEARNED_MODEL:], masked(report(40, "north", 200))])
        archive_first_vehicle(store, client)
        store.picture_warnings.update("north", {"corner_boxes": True, "whole_frames": True})
        take_from_inputs(store)
        have_a_black_picture(store)
        have_a_wrong_clock(store)
        store_an_outputs_place(store)
        leave_a_tombstone(store)
        client.delete(Keys(site.name).site_revision)  # so that the test's own paths are used
        write_answers(folder / "answers.json", store)
    with closing(Store(url, site, data_dir)) as store:
        store.segments.pack([sent.id for sent in reports[:REPORTS_BEFORE_LEARNED_MODEL]])
        store.backups.write(folder / "backup.zip")


def leave_a_tombstone(store):
    accept_and_drain(store, [replace(report(51, "south", 2), crops=(b"deleted",))])
    Operations(store).erasure.delete_report("south-51")


def store_an_outputs_place(store):
    leases = store.leases(LEASE_POOL)
    leases.renew(["broker"])
    place = Place(after=7, retained_topics={"resight/default/cameras/north"})
    store.outputs.save("broker", leases.worker, place, OutputHealth(), lifetime_s=1)


def watch(store, vehicle):
    """Watch for a vehicle for longer than the API allows, so that the sample never expires."""
    Operations(store).watches.add(
        watch_id=f"watch{vehicle}",
        picture=report(vehicle, "south", 0).crops[0],
        source=None,
        reason="Wide load",
        added_by="Night shift",
        expires_us=5 * 10**15,
        target_per_day=1,
        scorer=LinkScorer(load_model()),
    )


def with_labels(sent):
    """The first vehicle is archived, and the second is kept."""
    if sent.id.partition("-")[2] not in ("1", "2"):
        return sent
    return replace(
        sent, vehicle_class="car", entry_line="west", exit_line="east", plate=f"AB12 CD{sent.id[-1]}"
    )


def with_overlay_at_north(sent):
    """Search knows of no overlay, so the report that the test searches for stays bare."""
    return masked(sent) if sent.camera == "north" and sent.id != "north-7" else sent


def archive_first_vehicle(store, client):
    long_ago_ms = -4e12  # more than the site's hundred years of retention
    client.zadd(Keys(store.site.name).arrivals, {"north-1": long_ago_ms, "south-1": long_ago_ms})
    with patch.object(store.history, "expire"):
        Operations(store).retention.sweep()


def have_a_black_picture(store):
    store.cameras.add_faults("south", [Fault("blank", "its picture is black", 10**15, 10**15 + 9)])


def take_from_inputs(store):
    """Store the receipt of a folder's file, and how far a Frigate has been read."""
    settings = FolderInput(name="folder", type="folder", path=".", pattern="%s.jpg", cameras=["north"])
    _, receipt = SnapshotFiles(settings).describe("1767600000.jpg")
    store.inputs.add_receipts([receipt])
    store.inputs.put_caught_up(["south"], 1_767_600_000_000_000)


def have_a_wrong_clock(store):
    """Have a camera's reports set aside for being 50 minutes ahead, and then its clock put right."""
    now_us = report(0, "north", 300).time_us
    operations = Operations(store, lambda: now_us)
    operations.intake.accept([report(60 + number, "north", 3300) for number in range(5)])
    operations.clock_checks.check()
    drain(store)
    (wrong,) = store.clocks.get(["north"]).values()
    right = wrong.model_copy(update={"error_us": 0, "changed_us": now_us + 60_000_000})
    store.clocks.put("north", wrong, right, event=None)


def use_a_learned_model(store):
    default_model = load_model()
    learned_model = replace(default_model, weights=default_model.weights * 1.01)
    outcome = TrainingOutcome(
        reason="Better.", same_pairs=90, held_back=40, current_figure=0.5, new_figure=0.7
    )
    history = store.links.link_versions().histories["north", "south"]
    store.links.use_learned_model(store.site.links[0], learned_model, outcome, history)


def validate(api):
    """Draw, judge and finish a small validation, and return its route."""
    request = {"from": "north", "to": "south", "matches": 2, "unmatched": 1, "candidates": 2}
    route = f"validations/{api.post('/v1/validations', json=request).json()['id']}"
    api.put(f"/v1/{route}/items/1", json={"verdict": "same", "candidate": 1})
    api.put(f"/v1/{route}/items/2", json={"verdict": "none"})
    api.post(f"/v1/{route}/finish")
    return route


def write_sample_sheet(folder):
    """Write the key of a sheet of `resight match --sample`, with an answer to each item."""
    with tempfile.TemporaryDirectory() as scratch:
        sheet = draw_sheet(Path(scratch)).sheet
        shutil.copy(Path(scratch) / "key.json", folder)
    rows = [f"{number},{true_answer(item)}\n" for number, item in enumerate(sheet.items, start=1)]
    (folder / "answers.csv").write_text("".join(["item,answer\n", *rows]))


def write_answers(path, store):
    """Add a key, three reviews, a deletion and a validation, and then record what each route answers."""
    with api_on(store) as api:
        gateway = api.post("/v1/keys", json={"name": "Gate", "role": "gateway", "cameras": ["south"]}).json()
        api.put("/v1/reviews/south-2", json={"verdict": "confirm"})
        api.put("/v1/reviews/south-4", json={"verdict": "reject"})
        api.put("/v1/reviews/south-8", json={"verdict": "reject", "candidate": "north-9"})
        api.delete("/v1/reports/south-5")
        routes = (*ROUTES, f"{validate(api)}/items")
        answers = {route: unsigned(api.get(f"/v1/{route}").json()) for route in routes}
    for answer in answers.values():
        answer.pop("last_event_id", None)  # a restore moves it on
    path.write_text(json.dumps({"admin_key": KEY, "gateway_key": gateway["key"], "answers": answers}))


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir()
    write_files(target)
    write_sample_sheet(target)
    write_history(target / "history")
    with (
        tempfile.TemporaryDirectory() as data,
        private_redis(Path(data)) as server,
        patch("socket.gethostname", return_value="host"),
    ):
        write_backup(target, server.url, Path(data))
