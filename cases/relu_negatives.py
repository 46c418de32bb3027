# /// script
# [tool.firstbad]
# origin = "reconstruction"
#
# [[tool.firstbad.reports]]
# verdict = "wrong"
# pins = { tensorflow-macos = "2.14.*", tensorflow-metal = "*" }
# platform = "macos-arm64"
# machine = "M1, macOS 14.0"
# symptom = "A Dense layer with ReLU does not clip negative values."
# source = "https://github.com/tensorflow/tensorflow/issues/62137"
# ///
"""A Dense layer with ReLU clips negative values.

Compares a two-layer model with NumPy, both eagerly and through predict. The latter runs a graph,
where the matrix product, the bias and the ReLU can be fused into one kernel.
A reconstruction: the report trains an autoencoder. Unconfirmed on Metal until a Mac has run it.
"""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
x = rng.standard_normal((32, 16), dtype="float32")
kernels = rng.normal(0, 0.25, (2, 16, 16)).astype("float32")
biases = rng.normal(0, 0.25, (2, 16)).astype("float32")

model = tf.keras.Sequential([tf.keras.Input((16,))])
expected = x
for kernel, bias in zip(kernels, biases):
    model.add(tf.keras.layers.Dense(16, activation="relu"))
    model.layers[-1].set_weights([kernel, bias])
    expected = np.maximum(expected @ kernel + bias, 0)

for mode, result in [("eager", model(x).numpy()), ("graph", model.predict(x, verbose=0))]:
    assert not (result < 0).any(), f"ReLU let negative values through in {mode} mode"
    assert np.allclose(result, expected, atol=0.02), f"the output differs from NumPy in {mode} mode"
