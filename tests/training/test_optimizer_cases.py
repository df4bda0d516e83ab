import numpy as np
import pytest

from tests.support.optimizer_cases import CASES, blocks_job
from tests.support.recipe_cases import assert_matches


@pytest.mark.parametrize("name", CASES)
def test_a_job_trains_as_torch_or_optax_did(trainer, name):
    case = CASES[name]
    run = trainer.train(blocks_job(case["steps"], **case["spec"]))
    assert_matches(case | {"lr": case["learning_rate"]}, run, run.weights())
    for variable, expected in case.get("averaged_weights", {}).items():
        np.testing.assert_allclose(run.averaged()[variable], expected, rtol=0, atol=5e-5)
