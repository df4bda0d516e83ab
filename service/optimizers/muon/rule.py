import math

import tensorflow as tf

from service.optimizers.muon.spec import Muon
from service.optimizers.rule import Rule, Slot, Slots, Update, moving_average, norm

# These are torch.optim.Muon's, with `match_rms_adamw`.
COEFFICIENTS = 3.4445, -4.775, 2.0315
ITERATIONS = 5
MIN_NORM = 1e-7
RMS_OF_ADAMW = 0.2


class MuonRule(Rule):
    spec: Muon

    def slots(self, shape: list[int]) -> dict[str, Slot]:
        return {"muon_momentum": Slot(shape)}

    def move(self, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, at: Update) -> None:
        keep = self.spec.momentum
        momentum = moving_average(slots["muon_momentum"], gradient, keep)
        direction = orthogonalise(keep * momentum + (1 - keep) * gradient)
        weight.assign_sub(at.rate * (RMS_OF_ADAMW * math.sqrt(max(weight.shape))) * direction)


def orthogonalise(matrix: tf.Tensor) -> tf.Tensor:
    """Newton-Schulz iteration, which brings the singular values near 1."""
    (a, b, c), is_tall = COEFFICIENTS, matrix.shape[0] > matrix.shape[1]
    matrix /= tf.maximum(norm(matrix), MIN_NORM)
    for _ in range(ITERATIONS):
        # The smaller of the two Gram matrices.
        gram = tf.matmul(matrix, matrix, transpose_a=is_tall, transpose_b=not is_tall)
        polynomial = b * gram + c * (gram @ gram)
        matrix = a * matrix + (matrix @ polynomial if is_tall else polynomial @ matrix)
    return matrix
