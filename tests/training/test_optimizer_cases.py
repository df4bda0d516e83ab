import json

import numpy as np
import pytest
import tensorflow as tf

from service.specs.gradients import Clip
from service.training.step.adaptive_clip import clip_units
from service.training.step.clipping import Clipper
from tests.support.optimizer_cases import CASES, FOLDER, blocks_job
from tests.support.recipe_cases import assert_matches


@pytest.mark.parametrize("name", CASES)
def test_a_job_trains_as_torch_or_optax_did(trainer, name):
    case = CASES[name]
    run = trainer.train(blocks_job(case["steps"], **case["spec"]))
    assert_matches(case | {"lr": case["learning_rate"]}, run, run.weights())
    for variable, expected in case.get("averaged_weights", {}).items():
        np.testing.assert_allclose(run.averaged()[variable], expected, rtol=0, atol=5e-5)


def test_the_auto_clip_gives_zclips_norms_on_a_recorded_run():
    recorded = json.loads((FOLDER / "zclip.json").read_text())
    clipper = Clipper(Clip(auto=True), {})

    @tf.function
    def clipped_norm(size):
        clipped = clipper({"w": size[None]}, size[None])
        clipper.learn(clipped)
        return clipped.gradients["w"][0]

    ours = [float(clipped_norm(tf.constant(size))) for size in recorded["norms"]]
    np.testing.assert_allclose(ours, recorded["clipped"], rtol=1e-5)
    assert (np.array(ours) < 0.9 * np.array(recorded["norms"])).sum() > 5


def test_the_adaptive_clip_takes_optaxs_units_in_every_rank():
    recorded = json.loads((FOLDER / "units.json").read_text())
    for case in recorded["cases"]:
        ours = clip_units(
            tf.constant(case["gradient"]), tf.Variable(case["weight"]), recorded["ratio"]
        )
        np.testing.assert_allclose(ours, case["clipped"], rtol=1e-5)
