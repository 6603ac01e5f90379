"""The trend as CSV, for programs and for Excel."""

import csv

import pytest

from somwatch.detection.verdicts import iso_time
from tests.api.plant import feed, run


def test_a_trend_is_exported_for_a_program_and_for_excel_with_a_decimal_comma(client, worker):
    feed(client, "Line 2/Pump")
    sent, route = run(), "/v1/assets/Line 2/Pump/trend.csv"
    vibration = sent.values[:, sent.sensors.index("vibration")]

    rows = list(csv.DictReader(client.get(route).text.splitlines()))
    assert [row["time"] for row in rows] == list(map(iso_time, sent.times.tolist()))
    assert [float(row["vibration mean (mm/s)"]) for row in rows] == pytest.approx(vibration, rel=1e-5)
    assert {(row["state"], row["drift mean"]) for row in rows} == {("normal", "")}

    options = {"excel": True, "zone": "Asia/Tokyo", "delimiter": ";", "sensor": "vibration"}
    text = client.get(route, params=options).content.decode()
    first = next(csv.DictReader(text.splitlines(), delimiter=";"))
    assert first["\ufefftime (Asia/Tokyo)"] == "2025-03-01 09:00:00"
    assert first["vibration max (mm/s)"] == rows[0]["vibration max (mm/s)"].replace(".", ",")
    assert not any("flow" in heading for heading in first)
    assert "time zone" in client.get(route, params=options | {"zone": "Atlantis"}).json()["detail"]
