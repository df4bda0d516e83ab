"""A dense layer of a transformer's body, which may have a LoRA adapter."""

from typing import Any

import keras
import tensorflow as tf

from service.networks.transformer import formulas
from service.networks.transformer.architecture import Architecture
from service.networks.transformer.layers import Dropout, NewInitializer
from service.networks.transformer.spec import Lora


class Dense(keras.layers.Dense):
    """For matrices, where TensorFlow adds the bias within the product."""

    def __init__(
        self,
        architecture: Architecture,
        new_initializer: NewInitializer,
        inputs: int,
        outputs: int,
        name: str,
        use_bias: bool = True,
    ) -> None:
        super().__init__(
            outputs, use_bias=use_bias, kernel_initializer=new_initializer(), name=name
        )
        self._matrix_type = architecture.matrix_type
        self.adapter_scale = 0.0
        """0 without an adapter."""
        self.build((None, inputs))

    def add_weight(self, *args: Any, **kwargs: Any) -> keras.Variable:
        if kwargs.get("name") == "kernel" and self._matrix_type != "float32":
            kwargs |= {"dtype": self._matrix_type, "autocast": False}
        return super().add_weight(*args, **kwargs)

    def add_adapter(self, lora: Lora) -> None:
        """It starts as PEFT's does. Keras's own would compute the whole kernel's gradient."""
        inputs, outputs = self.kernel.shape
        start = keras.initializers.RandomUniform(-(inputs**-0.5), inputs**-0.5)
        self._tracker.unlock()
        self.lora_a = self.add_weight([inputs, lora.rank], start, name="lora_a")
        self.lora_b = self.add_weight([lora.rank, outputs], "zeros", name="lora_b")
        self.lora_dropout = Dropout(lora.dropout, name="dropout") if lora.dropout else None
        self._tracker.lock()
        self.adapter_scale = lora.scale

    def merged_kernel(self) -> tf.Tensor:
        """In float32: in 16 bits, most of a small update would be rounded away."""
        kernel = tf.cast(self.kernel.value, tf.float32)
        if not self.adapter_scale:
            return kernel
        return kernel + (self.lora_a.value * self.adapter_scale) @ self.lora_b.value

    def merge_adapter(self) -> None:
        """For a model that only answers. It leaves a kernel of 16 bits as it is."""
        if self.adapter_scale and self._matrix_type == "float32":
            self.kernel.assign(self.merged_kernel())
            self.adapter_scale = 0.0

    def call(self, rows: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self._matrix_type in ("float32", rows.dtype.name):
            outputs = super().call(rows)
        else:
            product = formulas.frozen_product(tf.convert_to_tensor(self.kernel.value))
            outputs = formulas.apply(product, rows, training=training)
            outputs = tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs
        if not self.adapter_scale:
            return outputs
        if self.lora_dropout is not None:
            rows = self.lora_dropout(rows, training=training)
        return outputs + tf.matmul(tf.matmul(rows, self.lora_a) * self.adapter_scale, self.lora_b)
