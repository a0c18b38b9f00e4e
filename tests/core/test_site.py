import pytest

from resight.errors import InputError
from resight.site import read_site
from tests.support.samples import TWO_CAMERAS

SITE = TWO_CAMERAS.replace(
    'id = "north"', "id = \"north\"\nsource = 'clips/north.mp4'\nstart = 2026-01-05T08:00:00Z"
)


def read(folder, text):
    (folder / "site.toml").write_bytes(text.encode())
    return read_site(folder / "site.toml")


def test_paths_are_relative_to_the_site_file(tmp_path):
    assert read(tmp_path, SITE).cameras[0].source == tmp_path / "clips/north.mp4"


def test_one_camera_and_no_links_is_a_site(tmp_path):
    assert read(tmp_path, '[[cameras]]\nid = "a"').links == ()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SITE.replace("\n", "\r\n"),
        SITE.replace("clips/", "clips\\"),
        SITE.replace("[[cameras]]", "[[Cameras]]").replace("from =", "FROM ="),
        SITE.replace("08:00:00Z", "09:00:00+01:00"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(text, tmp_path):
    assert read(tmp_path, text).model_dump() == read(tmp_path, SITE).model_dump()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('to = "south"', 'to = "suoth"', "unknown camera 'suoth'; did you mean 'south'"),
        ('id = "north"', 'id = "NORTH"', "unknown camera 'north'; did you mean 'NORTH'"),
        ("length_m", "lenght_m", "links no. 1: unknown key 'lenght_m'; did you mean 'length_m'"),
        ("[[links]]", "[[link]]", "unknown key 'link'"),
        ('id = "south"', 'id = "north"', "camera 'north' stands twice"),
        ("[20, 80]", "[80, 20]", r"\[shortest, longest\]"),
        ("[20, 80]", "[20, inf]", "finite"),
        ("travel_time_s = [20, 80]", "", "travel_time_s: Field required"),
        ("08:00:00Z", "08:00:00", "start: .*timezone"),
        ("start = 2026-01-05T08:00:00Z", "", "needs 'start'"),
        ("'clips/north.mp4'", '"clips\\north.mp4"', "single quotes"),
        ("'clips/north.mp4'", '"clips\\south.mp4"', "single quotes"),
        ('id = "south"', 'id = "south"\nzone = [[0, 0], [5, 5], [9, 9]]', "no area"),
        ("length_m = 600", "usual_travel_time_s = [30, 90]", "within travel_time_s"),
        ("length_m = 600", "min_probability = 90", "min_probability"),
        ("[[links]]", "[links]", "double brackets"),
        ("2026-01-05", "9999-12-31", "between 1980 and 2200"),
        ('id = "south"', "id = south", "not valid TOML.*line"),
    ],
)
def test_a_mistake_is_named(old, new, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, SITE.replace(old, new))


def test_a_password_in_a_source_is_not_repeated(tmp_path):
    with pytest.raises(InputError, match="must be a file") as raised:
        read(tmp_path, SITE.replace("clips/north.mp4", "rtsp://admin:hunter2@camera/live"))
    assert "hunter2" not in str(raised.value)
