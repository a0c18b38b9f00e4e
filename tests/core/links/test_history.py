from resight.links.history import KEPT_MODELS, History, ModelUse
from resight.site import Link


def make_link(**settings):
    return Link.model_validate({"from": "a", "to": "b", **settings})


def test_a_changed_site_file_keeps_what_was_learned_unless_it_says_otherwise():
    first = History.first(make_link(), "default")
    learned = first.with_model(ModelUse(from_us=5, model="own", origin="learned"))

    def reloaded(model_id="default", **settings):
        return learned.with_settings(make_link(**settings), model_id, from_us=9)

    assert reloaded(length_m=9) == learned
    assert reloaded("newer default").models[-1].model == "own"
    assert reloaded("file", model="file.npz").models[-1].model == "file"
    assert reloaded(min_probability=0.9).timings[-1].min_probability == 0.9
    with_given_window = reloaded(travel_time_s=(20, 80))
    assert [(window.from_us, window.window_s) for window in with_given_window.timings] == [
        (0, (0, 600)),
        (5, (0, 600)),
        (9, (20, 80)),
    ]
    assert with_given_window.models == learned.models


def test_old_versions_are_forgotten_but_not_the_last_models():
    history = History.first(make_link(), "0")
    for time_us in range(1, 50):
        history = history.with_window(history.timings[0].model_copy(update={"from_us": time_us}))
        history = history.with_model(ModelUse(from_us=time_us, model=str(time_us), origin="learned"))
    assert [window.from_us for window in history.since(48, 48).timings] == [48, 49]
    assert len(history.since(48, 48).models) == KEPT_MODELS
    assert len(history.since(10, 10).models) == 40
