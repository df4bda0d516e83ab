"""Writing a trial's params into the job's spec."""

import pytest

from service.specs.faults import InvalidSpec
from service.sweeps.paths import with_params


def test_a_short_form_is_spelled_out_for_a_field_within_it():
    job = {"model": "mlp", "groups": [{"optimizer": "sgd"}, {"optimizer": {"weight_decay": 0.1}}]}
    params = {
        "model.dropout": 0.5,
        "groups[0].optimizer.momentum": 0.9,
        "groups[1].optimizer.weight_decay.exclude": "bias",
    }
    assert with_params(job, params) == {
        "model": {"type": "mlp", "dropout": 0.5},
        "groups": [
            {"optimizer": {"type": "sgd", "momentum": 0.9}},
            {"optimizer": {"weight_decay": {"rate": 0.1, "exclude": "bias"}}},
        ],
    }


def test_a_users_argument_that_is_named_like_a_section_is_no_short_form():
    with pytest.raises(InvalidSpec, match="the job's loss has no fields"):
        with_params({"model": {"args": {"loss": "hinge"}}}, {"model.args.loss.margin": 1})
