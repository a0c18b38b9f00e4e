import codecs
import csv
import io

from resight.analytics.export.tables import to_csv, travel_time_rows
from resight.analytics.periods import intervals
from resight.analytics.travel_times import travel_times
from tests.core.analytics.given_matches import SECOND, observe, site_of, span_of


def test_csv_tells_the_repeated_hour_apart_and_is_safe_in_a_spreadsheet():
    camera = '=HYPERLINK("x")\n,é'
    link = (camera, "b")
    period = span_of("2026-10-25T00:00Z", "2026-10-25T02:00Z")
    start_us, _ = period
    observations = observe(site_of(link), [[(camera, start_us / SECOND)]])
    route = travel_times(observations, link, period, intervals(period, 3600, "UTC"))

    content = to_csv(travel_time_rows([route], [route]), "Europe/London")

    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert content.startswith(codecs.BOM_UTF8)
    assert [row["start"] for row in rows] == ["2026-10-25 01:00:00+01:00", "2026-10-25 01:00:00+00:00"]
    assert rows[0]["from"] == f"'{camera}"
    assert rows[0]["median_s"] == ""
    assert rows[0]["unknown"] == "too_few_samples"
