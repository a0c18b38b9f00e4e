import numpy as np
import pytest

from resight.common.errors import InputError
from resight.detection.playback import Recording
from resight.detection.track_file import TrackFile
from resight.detection.track_fitting import Video
from resight.site import Camera
from tests.support.drawn import HEIGHT, WIDTH, scene
from tests.support.samples import START
from tests.support.videos import film

VIDEO = Video((WIDTH, HEIGHT), frame_rate=10, frame_count=200)
MOT = "1,7,10,20,30,40,1,-1,-1,-1\n2,7,12,20,30,40,1,-1,-1,-1\n"
# Six cars, each in view for five seconds, as frame, track, left, top, width and height.
TRAFFIC = sorted(
    (30 * car + step + 1, car + 1, 10 + 5 * step, 30 + 50 * (car % 3), 50, 30)
    for car in range(6)
    for step in range(50)
)
CORNERS = ["frame", "track", "left", "top", "right", "bottom"]


def written(line, head="", rows=TRAFFIC):
    """Write each row by a template, which may use f, t, x, y, w, h, r, b, cx and cy."""
    lines = [
        line.format(f=f, t=t, x=x, y=y, w=w, h=h, r=x + w, b=y + h, cx=x + w / 2, cy=y + h / 2, f0=f - 1)
        for f, t, x, y, w, h in rows
    ]
    return "\n".join([head, *lines])


def plain(rows):
    return written("{f},{t},{x},{y},{w},{h}", rows=rows)


def scaled(x_scale, y_scale):
    return plain([(f, t, x * x_scale, y * y_scale, w * x_scale, h * y_scale) for f, t, x, y, w, h in TRAFFIC])


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        path = tmp_path / "tracks.txt"
        path.write_bytes(text.encode())
        return TrackFile(path, Camera(id="S02-c012", source="a.mp4", tracks=path, **settings), VIDEO)

    return read


def rows_of(tracks):
    return sorted(
        (frame, track, *np.round([left, top, right - left, bottom - top], 3))
        for frame, boxes in tracks.boxes.items()
        for track, (left, top, right, bottom) in boxes.items()
    )


FORMS = {
    "MOTChallenge": ("{f}, {t}, {x}, {y}, {w}, {h}, 1, -1, -1, -1", ""),
    "spaces": ("{f} {t} {x} {y} {w} {h} 1 -1 -1 -1", ""),
    "tabs": ("{f}\t{t}\t{x},0\t{y}\t{w}\t{h}", ""),
    "spreadsheet": ("{f};{t};{x};{y},0;{w};{h};;\r", "\ufeff2026 survey;;\r\nframe;id;x;y;w;h\r\n"),
    "AI City": ("12 {t} {f} {x} {y} {w} {h} -1 -1\n13 {t} {f} 0 0 5 5 -1 -1", ""),
    "AI City with commas": ("12,{t},{f},{x},{y},{w},{h},-1,-1", ""),
    "KITTI": ("{f0} {t} Car 0 0 -1.5 {x} {y} {r} {b} 1.5 1.6 4 1 1 9 0.1", ""),
    "frames from 0": ("{f0},{t},{x},{y},{w},{h}", ""),
    "scores of 0 throughout": ("{f},{t},{x},{y},{w},{h},0", ""),
    "ignored rows": ("{f},{t},{x},{y},{w},{h},1,3,1\n{f},10{t},{x},9,{w},{h},0,12,1", ""),
    "unconfirmed rows": ("{f},{t},{x},{y},{w},{h}\n{f},-1,9,9,20,20", ""),
    "lost boxes": ("{f},{t},{x},{y},{w},{h}\n{f},10{t},NaN,NaN,NaN,NaN", ""),
    "a semicolon in a note": ("{f},{t},{x},{y},{w},{h},a;b", "frame,id,left,top,w,h,note"),
    "header": ("{t},{f},{x},{y},{w},{h}", "Track ID,Frame,Left,Top,Width (px),Height (px)"),
    "header as a comment": ("{t} {f} {cx} {cy} {w} {h}", "# id frame x_center y_center w h"),
    "header with a place on the ground": (
        "{f},{t},{x},{y},{w},{h},1,-1,-1",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y",
    ),
    "supervision": (
        "{x},{y},{r},{b},2,0.9,{t},car,{f0}\n1,1,9,9,2,0.9,,car,{f0}",
        "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_number",
    ),
    "pandas": ("0,a.mp4,{f},{t}.0,{x},{y},{r},{b}", ",video,frame,id,x0,y0,x1,y1"),
    "flags": ("{f},{t},{x},{y},{r},{b},False\n{f},10{t},1,1,9,9,True", "frame,id,x1,y1,x2,y2,ignore"),
    "named cameras": (
        "s02-c012,{f},{t},{x},{y},{w},{h}\nother,{f},{t},1,1,9,9",
        "camera,frame,id,left,top,width,height",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_tools_form_gives_the_same_boxes_and_no_warning(form, read):
    tracks = read(written(*FORMS[form]))
    assert rows_of(tracks) == TRAFFIC
    assert tracks.warnings == []


def test_tracks_may_have_names_under_a_header(read):
    assert rows_of(read(written("{f},car-{t},{x},{y},{w},{h}", "frame,id,left,top,w,h"))) == TRAFFIC


@pytest.mark.parametrize(
    ("text", "cause", "settings"),
    [
        (written("{f},{t},{x},{y},{r},{b}"), "seem to be two corners", {"track_format": CORNERS}),
        (
            written("{t},{f},{x},{y},{w},{h}"),
            r'track_format = \["track", "frame", "left"',
            {"track_format": ["track", "frame", "x", "y", "w", "h"]},
        ),
        (
            written("{f},{t},{x},{y},{r},{b}", "frame,id,links,oben,right,bottom"),
            "the header names no column for left, top",
            {"track_format": CORNERS},
        ),
        (scaled(3, 3), "outside the 320x180 picture", {"track_picture_size": (960, 540)}),
    ],
    ids=["corners", "order", "header", "size"],
)
def test_a_file_that_would_be_misread_is_refused_until_the_site_file_says(text, cause, settings, read):
    with pytest.raises(InputError, match=cause):
        read(text)
    assert rows_of(read(text, **settings)) == TRAFFIC


@pytest.mark.parametrize(
    ("text", "cause", "settings"),
    [
        (scaled(1 / WIDTH, 1 / HEIGHT), "fractions of the picture", {"track_format": "MOT"}),
        (scaled(0.5, 0.5), "keep to the top left", {"track_picture_size": (160, 90)}),
        (scaled(1.5, 1.5), "outside the 320x180 picture", {"track_picture_size": (480, 270)}),
        (written("{f},{t},{x},{y},{w},{h}", "Bild,Nr,a,b,c,d"), "usual order", {"track_format": "mot"}),
        (plain([(2 * f - 1, *rest) for f, *rest in TRAFFIC]), "on to frame 399", {"track_frame_rate": 20}),
    ],
    ids=["fractions", "smaller", "larger", "header", "rate"],
)
def test_a_doubt_is_named_until_the_site_file_says(text, cause, settings, read):
    (warning,) = read(text).warnings
    assert cause in warning
    tracks = read(text, **settings)
    assert (rows_of(tracks), tracks.warnings) == (TRAFFIC, [])


def test_a_tracker_that_saw_every_second_frame_is_noticed(read):
    seen = [row for row in TRAFFIC if row[0] % 2]
    text = plain([(f // 2 + 1, *rest) for f, *rest in seen])
    assert "another frame rate, such as 5 a second" in read(text).warnings[0]
    assert rows_of(read(text, track_frame_rate=5)) == seen


def test_centres_show_by_the_boxes_that_are_cut_at_the_edge(read):
    leaving = [(f, 1, 200 + 4 * f, 60, min(80, 120 - 4 * f), 30) for f in range(1, 29)]
    assert "by their centres" in read(written("{f},{t},{cx},{cy},{w},{h}", rows=leaving)).warnings[0]
    assert read(plain(leaving)).warnings == []


def test_a_number_that_is_used_again_is_another_vehicle_but_a_hidden_one_is_not(read):
    reused = read(plain([(f, 1 if t == 4 else t, *box) for f, t, *box in TRAFFIC]))
    assert sorted(reused.last_frames.values()) == [50, 80, 110, 140, 170, 200]
    assert "used again" in reused.warnings[0]
    hidden = read(plain([row for row in TRAFFIC if not 10 < row[0] < 45]))
    assert (len(hidden.last_frames), hidden.warnings) == (6, [])


def test_ground_truth_about_people_keeps_its_flagged_vehicles(read):
    text = written("{f},{t},{x},{y},{w},{h},0,3,1\n{f},10{t},9,9,9,20,1,1,1")
    assert 1 in read(text, track_classes={1: "person", 3: "car"}).last_frames


def test_boxes_are_checked_against_what_moves_in_the_video(tmp_path):
    video = film(tmp_path / "a.mp4", lambda time_s: scene((35 + 50 * time_s, 45)), 0, 5)
    camera = Camera(id="a", source=video, start=START, tracks=tmp_path / "tracks.txt")
    camera.tracks.write_text(plain([row for row in TRAFFIC if row[1] == 1]))
    assert Recording(camera).footage.warnings == []
    camera.tracks.write_text(plain([(f, t, x, 130, w, h) for f, t, x, _, w, h in TRAFFIC if t == 1]))
    assert "nothing moves in the video" in Recording(camera).footage.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MOT + "3,7,oops", "line 3: give numbers"),
        ("1,7,oops\n" + MOT, "line 1: give numbers"),
        (MOT.replace(",7,", ",-1,"), "line 1: .* its track's number"),
        (MOT + '3,7,"1,200",20,30,40', "line 3: give numbers"),
        (MOT + "3,7,1e308,20,1e308,40", "line 3: give numbers"),
        (MOT + "0.04,7,10,20,30,40", "line 3: the frame 0.04 is not a whole number"),
        (MOT + "3,7,10,20,30,40,clip.mp4,car", "line 3: .* at most one word"),
        (MOT * 2, "line 3: track 7 stands twice"),
        ("13 7 1 0 0 5 5 -1 -1", "no track of this camera"),
        ('[{"frame": 1}]', "JSON or XML"),
        ("frame,id,x,y,w,h\n" + MOT + "3,Total,22,40,60,80", "line 4: its track is not a number"),
        ("", "holds no track"),
    ],
)
def test_a_bad_tracks_file_is_named(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "class_names", "vote"),
    [
        ("1,7,10,20,30,40,0.5,Bus", {}, ("bus", 0.5)),
        ('1;7;10;20;30;40;0,5;-1;-1;-1;"fire engine"', {}, ("fire engine", 0.5)),
        ("1,7,10,20,30,40,bus", {}, ("bus", 1)),
        ("12 7 1 10 20 30 40 -1 -1 bus", {}, ("bus", 1)),
        ("1,7,10,20,30,40,-1,5,-1", {5: "bus"}, ("bus", 1)),
        ("1,7,10,20,30,40,1,1,1", {}, None),
        ("cls,frame,id,x,y,w,h\n5,1,7,10,20,30,40", {5: "bus"}, ("bus", 1)),
        ("frame,id,x,y,w,h,p,kind\n1,7,10,20,30,40,0.5,5", {5: "bus"}, ("bus", 0.5)),
        ("frame,id,x,y,w,h,file\n1,7,10,20,30,40,a.mp4", {}, None),
    ],
)
def test_a_class_is_a_word_or_a_number_that_the_site_names(text, class_names, vote, read):
    assert read(text, track_classes=class_names).votes[1].get(7) == vote


def test_class_names_that_fit_no_box_are_a_mistake(read):
    with pytest.raises(InputError, match="none of the numbers of 'track_classes'"):
        read(MOT, track_classes={2: "car"})
