"""`trainop predict` and the client's `predict`, with the worker's answers played."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

import trainop
from service import protocol
from service.jobs import live_predictions
from service.specs.faults import refuse

PREDICTION = {
    "label": "\x1b[2J",
    "probabilities": {"a": 0.25, "\x1b[2J": 0.75},
    "warnings": ["Odd"],
}


@pytest.fixture
def bodies(monkeypatch):
    sent = []

    def ask(context, job_id, name, question):
        if question is None:
            column = {"name": "price", "type": "number", "typical": 1.5, "decimal_mark": ","}
            return 1, protocol.Loaded(columns=[column])
        sent.append(json.loads(question.body))
        if "price" not in sent[-1]["rows"][0]:
            raise refuse("rows[0].price", "is missing; if it has no value, give null")
        return 1, protocol.Predicted(predictions=json.dumps([PREDICTION]))

    monkeypatch.setattr(live_predictions, "ask", ask)
    return sent


def test_cells_are_sent_as_they_are_typed(run, site, bodies):
    job = site.submit()
    assert run("predict", job).stdout == "price\tnumber\t1,5\t\n"
    cells = ["--row", "price=1,50", "--row", "zip=007", "--row", "note=a=b", "--row", "none="]
    result = run("predict", job, *cells, "--checkpoint", "7")
    row = {"price": "1,50", "zip": "007", "note": "a=b", "none": ""}
    assert bodies == [{"rows": [row], "checkpoint": 7}]
    assert result.stdout == "label: \\x1b[2J\n  0.7500  \\x1b[2J\n  0.2500  a\n"
    assert result.stderr == "Warning: Odd\n"
    assert json.loads(run("predict", job, *cells, "--json").stdout) == PREDICTION
    assert "--row price: is missing" in run("predict", job, "--row", "a=1", status=1).stderr
    assert "twice" in run("predict", job, "--row", "a=1", "--row", "a=2", status=2).stderr


def test_the_client_sends_the_values_of_numpy_and_the_standard_library(server, site, bodies):
    row = {
        "price": Decimal("1.5"),
        "id": np.int64(2**60 + 1),
        "x": np.eye(2),
        "day": date(2024, 3, 2),
        "time": np.datetime64("2024-03-02T10:00", "ns"),
    }
    with trainop.Client(server.url) as client:
        assert client.predict(site.submit(), [row])[0].probabilities["a"] == 0.25
        with pytest.raises(trainop.Invalid, match="type set"):
            client.predict("job_1", [{"price": {1}}])
    sent = [1.5, 2**60 + 1, [[1, 0], [0, 1]], "2024-03-02", "2024-03-02T10:00:00"]
    assert list(bodies[0]["rows"][0].values()) == sent
