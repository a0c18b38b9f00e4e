import pytest

from resight.common.errors import InputError
from resight.datasets.manifest import read_manifest

CLEAN = "image,camera,vehicle\nimages/a.jpg,north,v1\nimages/b.jpg,south,v1\n"


def read(folder, text, labelled=True):
    (folder / "list.csv").write_bytes(text.encode())
    return read_manifest(folder / "list.csv", labelled=labelled)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        "sep=\t\n" + CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Survey of 5 January,,\n\n" + CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("image,camera", "Image,CAMERA").replace("south,v1", "South,V1"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(text, tmp_path):
    rows = read(tmp_path, text).seen_by("south")
    assert [(row.image, row.vehicle) for row in rows] == [("images/b.jpg", "v1")]


def test_vehicles_are_not_read_unless_asked_for(tmp_path):
    assert {row.vehicle for row in read(tmp_path, CLEAN, labelled=False).rows} == {""}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row"),
        ("image,camera\na.jpg,north", "image, camera, vehicle"),
        (CLEAN + "c.jpg,,v2", "line 4: no value for 'camera'"),
        ("image,camera,vehicle,camera\n", "'camera' stands twice"),
    ],
)
def test_a_mistake_is_named(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_bad_image_is_named_with_its_line(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/a.jpg").write_text("text")
    manifest = read(tmp_path, CLEAN.replace("/", "\\"))
    causes = ["line 2, .*a.jpg.*not an image", "line 3, .*No such file"]
    for row, cause in zip(manifest.rows, causes, strict=True):
        with pytest.raises(InputError, match=cause):
            manifest.load(row)


def test_a_folder_of_named_images_is_a_manifest(tmp_path):
    (tmp_path / "day1").mkdir()
    for name in ("0002_c002_00030600_0.jpg", "day1/0002_C005_1.JPG", "Thumbs.db", "._0002_c002_1.jpg"):
        (tmp_path / name).touch()
    manifest = read_manifest(tmp_path, labelled=True)
    assert len(manifest.rows) == 2
    rows = manifest.seen_by("c005")
    assert [(row.image, row.vehicle) for row in rows] == [("day1/0002_C005_1.JPG", "0002")]

    (tmp_path / "holiday.jpg").touch()
    with pytest.raises(InputError, match=r"holiday\.jpg is not named"):
        read_manifest(tmp_path)


def test_rows_of_a_mistyped_camera_are_named_and_those_of_a_third_camera_are_not(tmp_path, caplog):
    cameras = ["c001"] * 5 + ["c002"] * 5 + ["c003"] * 5 + ["c01"] * 3 + ["x"]
    manifest = read(tmp_path, "image,camera\n" + "".join(f"a.jpg,{name}\n" for name in cameras), False)
    assert [len(rows) for rows in manifest.of_cameras("c001", "c002")] == [5, 5]
    assert [message.split(", ", 1)[1] for message in caplog.messages] == [
        "line 17: the camera 'c01' is neither 'c001' nor 'c002', so its rows are left out (3 in all)",
        "line 20: the camera 'x' is neither 'c001' nor 'c002', so its rows are left out (1 in all)",
    ]
