import csv
import io
import math

import numpy as np
from sqlalchemy import func, select

from service import protocol
from service.metrics import chunks, csv_file, history, means
from service.models import MetricChunk
from tests.support.installation import faults, histogram, on_both_databases

pytestmark = on_both_databases


def series(site, attempt, /, **query):
    return site.get(f"{attempt.url}/metrics", **query)["series"]


def table(site, attempt, /, **query):
    response = site.client.get(f"{attempt.url}/metrics", query_string={"format": "csv", **query})
    assert response.mimetype == "text/csv"
    return list(csv.reader(io.StringIO(response.text, newline="")))


def count_chunks(site):
    with site.database.read() as session:
        return session.scalar(select(func.count()).select_from(MetricChunk))


def test_every_step_is_kept_while_chunks_merge(site, monkeypatch):
    monkeypatch.setattr(history, "CHUNKS_BEFORE_MERGING", 4)
    monkeypatch.setattr(chunks, "FULL_CHUNK", 16)
    attempt, steps = site.start(), list(range(1, 71))
    for first in range(1, 71, 5):
        attempt.train(first, [step / 4 for step in range(first, first + 5)])
    assert count_chunks(site) < 14
    expected = {"loss": {"steps": steps, "values": [step / 4 for step in steps]}}
    assert series(site, attempt) == expected

    attempt.finish()
    assert count_chunks(site) == 5
    assert series(site, attempt) == expected


def test_names_and_steps_are_chosen(site):
    attempt = site.start()
    attempt.train(1, [4, 3, 2, 1], grad_norm=[5, 6, 7, 8], skipped=[0] * 4)
    assert series(site, attempt, names="loss, grad_norm,unknown", from_step=2, to_step=3) == {
        "grad_norm": {"steps": [2, 3], "values": [6, 7]},
        "loss": {"steps": [2, 3], "values": [3, 2]},
    }
    assert series(site, attempt, from_step=5) == {}
    wrong = site.client.get(f"{attempt.url}/metrics?max_points=0&from_step={2**63}&format=xml")
    assert set(faults(wrong)) == {"max_points", "from_step", "format"}


def test_values_that_are_not_finite_are_spelt_out_everywhere(site):
    attempt = site.start()
    attempt.train(1, [0.1, math.inf, -1e300, math.nan])
    attempt.report(protocol.Event(type="bad_step", step=4, message="", data={"norms": [math.inf]}))
    spelt = ["Infinity", "-Infinity", "NaN"]
    assert series(site, attempt)["loss"]["values"] == [0.1, *spelt]
    assert [row[1] for row in table(site, attempt)] == ["loss", "0.1", *spelt]
    assert site.job(attempt.job_id)["metrics"] == {"loss": "NaN"}
    (event,) = site.get(f"{attempt.url}/events", type="bad_step")["data"]
    assert event["data"] == {"norms": ["Infinity"]}


def test_a_restart_voids_later_steps_which_their_attempt_still_shows(site):
    first = site.start()
    first.train(1, [1, 2, 3])
    first.train(4, [4, 5])
    site.expire(first.job_id)
    second = site.claim()
    second.rewind(2)
    job = site.job(first.job_id)
    assert (job["step"], job["metrics"]) == (2, {"loss": 2})

    second.train(3, [30, 40])
    second.finish()
    assert series(site, first) == {"loss": {"steps": [1, 2, 3, 4], "values": [1, 2, 30, 40]}}
    assert series(site, first, attempt=1)["loss"]["values"] == [1, 2, 3, 4, 5]
    assert series(site, first, attempt=2)["loss"]["values"] == [30, 40]


def test_a_rollback_within_one_batch_of_reports_leaves_each_step_once(site):
    attempt, rollback = site.start(), protocol.Rollback(step=1, learning_rate_scale=0.5)
    attempt.report(
        protocol.Metrics(steps=[1, 2], values={"loss": [1, math.nan]}),
        protocol.Rewound(step=1, best=None, message="Diverged.", rollback=rollback),
        protocol.Metrics(steps=[2], values={"loss": [2]}),
    )
    assert table(site, attempt)[1:] == [["1", "1.0"], ["2", "2.0"]]
    assert table(site, attempt, attempt=1)[1:] == [["1", "1.0"], ["2", "NaN"], ["2", "2.0"]]
    (event,) = site.get(f"{attempt.url}/events", type="rewind")["data"]
    assert (event["step"], event["data"]["learning_rate_scale"]) == (1, 0.5)


def test_a_long_history_is_thinned_to_its_extremes_and_all_its_bad_steps(site):
    attempt, losses = site.start(), np.random.default_rng(0).uniform(1, 2, 140_000)
    losses[[777, 123_456]], losses[50_000:51_000] = (9, -9), math.nan
    for first in range(0, len(losses), 35_000):
        attempt.train(first + 1, losses[first : first + 35_000].tolist())
    attempt.finish()
    loss = series(site, attempt)["loss"]
    points = dict(zip(loss["steps"], loss["values"], strict=True))
    assert len(points) <= 2000
    assert (points[778], points[123_457], min(points), max(points)) == (9, -9, 1, 140_000)
    assert loss["values"].count("NaN") == 1000
    window = series(site, attempt, from_step=4090, to_step=4100)["loss"]
    assert window["steps"] == list(range(4090, 4101))


def test_csv_has_every_point_and_blanks_where_a_metric_has_none(site, monkeypatch):
    monkeypatch.setattr(csv_file, "STEPS_AT_ONCE", 2)
    attempt = site.start()
    assert table(site, attempt) == [["step"]]
    attempt.train(1, [3, 2, 1])
    attempt.report(protocol.Metrics(steps=[2], values={"eval/loss": [0.25]}))
    assert table(site, attempt, max_points=1) == [
        ["step", "eval/loss", "loss"],
        ["1", "", "3.0"],
        ["2", "0.25", "2.0"],
        ["3", "", "1.0"],
    ]
    assert table(site, attempt, names="loss,none", from_step=3)[1:] == [["3", "1.0", ""]]


def test_a_metrics_name_stays_one_cell_of_text_in_csv(site):
    attempt, names = site.start(), ["\t=1", "=1+1", "a\rb", 'var_norm/a,"b"\nc']
    attempt.report(protocol.Metrics(steps=[1], values={name: [1] for name in names}))
    assert table(site, attempt)[0] == ["step", "'\t=1", "'=1+1", *names[2:]]


def test_events_are_filtered_and_paged(site):
    attempt = site.start()
    attempt.report(*(protocol.Event(type="epoch", step=step, message="") for step in (5, 10)))
    attempt.save(10)
    attempt.finish()
    url = f"{attempt.url}/events"
    events = site.get(url)["data"]
    kinds = ["state", "state", "epoch", "epoch", "checkpoint", "exported", "state"]
    assert [event["type"] for event in events] == kinds
    assert site.get(url, type="epoch,checkpoint")["data"] == events[2:5]
    assert "evaluation" in site.client.get(f"{url}?type=evl").json["detail"]
    assert site.get(url, after=events[1]["id"], limit=2) == {"data": events[2:4], "has_more": True}
    newest = site.get(url, sort="newest", after=events[4]["id"], limit=2)
    assert newest == {"data": [events[3], events[2]], "has_more": True}


def test_histograms_are_paged_from_either_end(site):
    attempt, pair = site.start(), [histogram("a"), histogram("b")]
    attempt.report(*(protocol.Histograms(step=step, histograms=pair) for step in (5, 10)))
    for sort, expected in (("oldest", ["10.1"]), ("newest", ["5.1", "5.0"])):
        found = site.get(f"{attempt.url}/histograms", sort=sort, after="10.0")["data"]
        assert [each["id"] for each in found] == expected


def test_a_star_stands_for_the_rest_of_a_name(site):
    attempt = site.start()
    attempt.train(1, [1], **{"eval/loss": [2], "eval/mae": [3], "evaluated": [4]})
    assert list(series(site, attempt, names="loss,eval/*")) == ["eval/loss", "eval/mae", "loss"]
    assert table(site, attempt, names="loss,eval/*")[0] == ["step", "loss", "eval/loss", "eval/mae"]
    assert series(site, attempt, names="plugin/*") == {}


def test_means_are_of_each_stretchs_finite_values(site, monkeypatch):
    monkeypatch.setattr(means, "STEPS_AT_ONCE", 7)
    attempt, nan = site.start(), math.nan
    assert series(site, attempt, thinning="mean") == {}
    attempt.train(1, [1, 2, 6, 4, math.inf, 8, nan, nan, nan, 5])
    attempt.report(protocol.Metrics(steps=[5], values={"eval/loss": [0.25]}))
    assert series(site, attempt, thinning="mean", max_points=4) == {
        "eval/loss": {"steps": [5], "values": [0.25]},
        "loss": {"steps": [3, 6, 9, 10], "values": [3, 6, "NaN", 5]},
    }
    window = series(site, attempt, thinning="mean", max_points=2, from_step=2, to_step=4)
    assert window == {"loss": {"steps": [3, 4], "values": [4, 4]}}
