"""ResNet-50's last three blocks in Keras's `fit`. Prints pictures a second."""

import sys
import time

import keras
import numpy as np

precision, size, first, last = sys.argv[1], *map(int, sys.argv[2:])
keras.mixed_precision.set_global_policy(precision)
# The values of the weights and of the pictures do not change the time.
body = keras.applications.ResNet50(False, None, input_shape=(size, size, 3), pooling="avg")
for layer in body.layers:
    layer.trainable = layer.name.startswith("conv5")
model = keras.Sequential([body, keras.layers.Dense(10)])
model.compile("adamw", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
draw, times = np.random.default_rng(0), []
pictures = draw.normal(size=(32 * last, size, size, 3)).astype(np.float32)
clock = keras.callbacks.LambdaCallback(
    on_train_batch_end=lambda *_, **__: times.append(time.perf_counter())
)
model.fit(pictures, draw.integers(10, size=32 * last), 32, verbose=0, callbacks=[clock])
print(32 * (last - first) / (times[-1] - times[first - 1]))
