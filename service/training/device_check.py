"""Whether TensorFlow can use some devices.

`python -m service.training.device_check PARENT_PID DEVICE...`

Each device is JSON. If it cannot, this prints why and exits with 1.
"""

import os
import signal
import sys
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from service.devices import Device
from service.processes import end_with_parent
from service.training.distribution.strategies import CannotUse, replicas_on
from service.training.distribution.visibility import show_only
from service.training.model.probe import first_cause

# A TPU may round to bfloat16's 8 bits.
TOLERANCE = 2e-2


def _cast(ones: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.cast(ones, tf.bfloat16), tf.float32)


def _convolve(ones: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv2d(ones, ones[:2, :2], strides=1, padding="VALID")


@tf.function(jit_compile=True, autograph=False)
def _compiled(ones: tf.Tensor) -> tf.Tensor:
    return tf.math.log1p(tf.matmul(ones, ones))


# On a GPU, these need kernels built for the card; cuDNN; and ptxas with libdevice. Each has the
# value of all its results, for an input of 4 x 4 x 4 x 4 ones.
OPERATIONS = {
    "a cast": (_cast, 1),
    "a convolution": (_convolve, 16),
    "a call of XLA": (_compiled, np.log(5)),
}


def fault_of(devices: Sequence[Device]) -> str | None:
    try:
        replicas_on(devices, None)
    except CannotUse as error:
        return error.cause
    place = f"{devices[0].kind.upper()}:0"
    for name, (operation, expected) in OPERATIONS.items():
        try:
            with tf.device(place):
                result = operation(tf.ones([4, 4, 4, 4]))
            values = result.numpy()
        except (tf.errors.OpError, RuntimeError) as error:
            return f"{name} fails: {first_cause(error)}"
        if not result.device.endswith(place):
            return f"{name} ran on {result.device} instead"
        if not np.allclose(values, expected, rtol=TOLERANCE):
            return f"{name} gives wrong numbers"
    return None


def main() -> None:
    end_with_parent(int(sys.argv[1]), signal.SIGKILL)
    devices = list(map(Device.model_validate_json, sys.argv[2:]))
    show_only(devices)
    if fault := fault_of(devices):
        print(fault, flush=True)
    # As a trainer does, without waiting for the libraries to shut down.
    os._exit(1 if fault else 0)


if __name__ == "__main__":
    main()
