import pytest

from resight.common.errors import InputError
from resight.common.times import to_microseconds, unambiguous_time_us
from resight.site import Camera, read_site
from tests.support.samples import START, TWO_CAMERAS

SITE = TWO_CAMERAS.replace(
    'id = "north"', "id = \"north\"\nsource = 'clips/north.mp4'\nstart = 2026-01-05T08:00:00Z"
)


def read(folder, text):
    (folder / "site.toml").write_bytes(text.encode())
    return read_site(folder / "site.toml")


def test_paths_are_relative_to_the_site_file(tmp_path):
    assert read(tmp_path, SITE).cameras[0].source == (tmp_path / "clips/north.mp4",)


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
        ("length_m = 600", "max_travel_time_s = 900", "not both"),
        ("length_m = 600", "learn_model = true\ndescriptors = 'a.npz'", "fit one model alone"),
        ("length_m = 600", "[retention]\ncrops = 24", 'retention crops: must be a period such as "90 s"'),
        ("length_m = 600", "[retention]\ncrops = '9 d'", "cannot be kept longer than reports"),
        (
            '[[cameras]]\nid = "north"',
            "allowed_origins = ['*']\n[[cameras]]\nid = 'north'",
            "a scheme and a host",
        ),
        ("08:00:00Z", "08:00:00", "camera 'north': .* no offset, and no 'time_zone'"),
        ("start = 2026-01-05T08:00:00Z", 'start_pattern = "%H%M"', "the date and the time"),
        ("start = 2026-01-05T08:00:00Z", 'start_pattern = "%Y%m%d%H%q"', "cannot use '%q'"),
        ("08:00:00Z", '08:00:00Z\nstart_pattern = "%s"', "not both"),
        ("01-05T08:00:00Z", '10-25T01:30:00\ntime_zone = "Europe/London"', "where the clocks change"),
        ("08:00:00Z", '08:00:00\ntime_zone = "Europe/Londn"', "did you mean 'Europe/London'"),
        ("'clips/north.mp4'", "'rtsp://camera/live'", "'start' is for files"),
        ("'clips/north.mp4'", "[]", "must be a file, a glob"),
        ('id = "south"', 'id = "south"\nrectify = [[0, 0], [0, 9], [9, 9], [9, 0]]', "clockwise"),
        ("length_m = 600", 'to_direction = "north"', "'up', 'right', 'down' or 'left'"),
        ("'clips/north.mp4'", '"clips\\north.mp4"', "single quotes"),
        ("'clips/north.mp4'", '"clips\\south.mp4"', "single quotes"),
        ('id = "south"', 'id = "south"\nzone = [[0, 0], [5, 5], [9, 9]]', "no area"),
        ('id = "south"', 'id = "south"\nlatitude = 51.5', "both 'latitude' and 'longitude'"),
        ('id = "south"', 'id = "south"\nlatitude = 151.2\nlongitude = -33.9', "latitude"),
        ('id = "south"', 'id = "south"\ndetector = "a.onnx"', "'detector' needs a video"),
        ('id = "north"', 'id = "north"\ndetector = "a.onnx"\ntracks = "a.txt"', "'detector' or 'tracks'"),
        ('id = "south"', 'id = "south"\nlines.a = [[1, 1], [1, 1]]', "line 'a' are the same point"),
        (
            'id = "south"',
            'id = "south"\nlines = { a = [[0, 0], [1, 1]], b = [[1, 1], [0, 0]] }',
            "'a' and 'b' are the same line",
        ),
        (
            'id = "south"',
            'id = "south"\nline = [[0, 0], [1, 1]]\nlines.a = [[0, 0], [1, 1]]',
            "'line' or 'lines'",
        ),
        pytest.param("length_m = 600", "length_m = " + "9" * 5000, "too long", id="long number"),
        pytest.param("length_m = 600", "length_m = " + "[" * 2000, "too deeply", id="deep brackets"),
        ('id = "north"', 'id = "north"\ntracks = "a"\ntrack_format = "kiti"', "did you mean 'kitti'"),
        ('id = "north"', 'id = "north"\ntracks = "a"\ntrack_format = ["x", "y", "w", "h"]', "frame, track"),
        ('id = "north"', 'id = "north"\ntrack_frame_rate = 5', "needs 'tracks'"),
        ('id = "south"', 'id = "south"\nrectify = [[0, 0], [1e308, 0], [9, 9], [0, 9]]', "rectify no. 2"),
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


def test_a_start_with_no_offset_is_in_the_sites_time_zone(tmp_path):
    text = 'time_zone = "asia/tokyo"\n' + SITE.replace("08:00:00Z", "17:00:00")
    camera = read(tmp_path, text).cameras[0]
    assert unambiguous_time_us(camera.start, camera.time_zone) == to_microseconds(START)


@pytest.mark.parametrize(
    "source",
    ["'ftp://admin:hunter2@camera/live'", "['rtsp://admin:hunter2@camera']", "'rtsp:/admin:hunter2@camera'"],
)
def test_a_password_in_a_bad_source_is_not_repeated(source, tmp_path):
    with pytest.raises(InputError, match="address") as raised:
        read(tmp_path, SITE.replace("'clips/north.mp4'", source))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("written", "logins"),
    [
        ("rtsp://me:a@b#c/d?@camera:554/live", ["me:a%40b%23c%2Fd%3F@"]),
        ("rtsp://me:100%@camera:554/live", ["me:100%25@"]),
        ("rtsp://me:a%40b@camera:554/live", ["me:a%40b@", "me:a%2540b@"]),
        ("RTSP://me:${SECRET}@camera:554/live", ["me:1%2F%40%23@"]),
        ("${WHOLE}", ["me:a%40b@"]),
        ("rtsp://camera:554/live", [""]),
        ("rtsp://me:2024/abc@camera:554/live", ["me:2024%2Fabc@"]),
        ("rtsp://${LOGIN}@camera:554/live", ["me:x@"]),
        ("${BASE}/live", ["me:x@"]),
    ],
)
def test_a_password_may_hold_anything_and_is_never_shown(written, logins, monkeypatch):
    monkeypatch.setenv("SECRET", "1/@#")
    monkeypatch.setenv("WHOLE", "rtsp://me:a@b@camera:554/live")
    monkeypatch.setenv("LOGIN", "me:x")
    monkeypatch.setenv("BASE", "rtsp://me:x@camera:554")
    camera = Camera(id="a", source=written)
    assert camera.stream_urls() == [f"rtsp://{login}camera:554/live" for login in logins]
    assert "554" not in repr(camera)


def test_an_at_sign_in_a_query_does_not_change_the_host():
    assert Camera(id="a", source="rtsp://u:p@camera/x?a=b@c").stream_urls() == ["rtsp://u:p@camera/x?a=b@c"]


def test_an_unset_variable_is_named_only_when_the_stream_is_opened():
    camera = Camera(id="a", source="rtsp://me:${NEVER_SET}@camera/live")
    with pytest.raises(InputError, match="NEVER_SET"):
        camera.stream_urls()
