"""Two stacked LSTMs train as well on the GPU as on the CPU.

Trains eagerly on the default device, then compiled on the CPU from the same weights and batches,
and compares the first gradients and the final loss. With no GPU that compares eager with compiled.
A reconstruction: the model and sizes are the report's, the data and the comparison are not.
Unconfirmed on Metal until a Mac has run it.
"""

import random

import numpy as np
import tensorflow as tf

# From 2.11 to 2.15 the default optimizers have a Metal fault that would hide this one.
version = tuple(int(part) for part in tf.__version__.split(".")[:2])
optimizers = tf.keras.optimizers.legacy if (2, 11) <= version < (2, 16) else tf.keras.optimizers

epochs = 300 if tf.config.get_visible_devices("GPU") else 1
print(f"size: 200 samples, {epochs} epochs of 3 steps, batch 128", flush=True)

random.seed(0)  # Later Keras releases seed their initializers from here.
tf.random.set_seed(0)
rng = np.random.default_rng(0)
x, y = 0.001 * rng.standard_normal((2, 200, 2, 2), dtype="float32")
batches = [rng.choice(200, 128, replace=False) for _ in range(3 * epochs)]


def build(lstm):
    layers = [tf.keras.Input((2, 2)), lstm(), lstm(), tf.keras.layers.Dense(2)]
    return tf.keras.Sequential(layers)


def fused_lstm():
    return tf.keras.layers.LSTM(64, return_sequences=True)


def plain_lstm():
    """The same arithmetic from basic operations, so it cannot reach the GPU's LSTM kernel."""
    return tf.keras.layers.RNN(tf.keras.layers.LSTMCell(64), return_sequences=True, unroll=True)


def train(model, compiled):
    """Return the first step's gradients and the final loss."""
    optimizer = optimizers.Adam()

    def differentiate(inputs, targets):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(inputs, training=True) - targets))
        return loss, tape.gradient(loss, model.trainable_variables)

    run = tf.function(differentiate, autograph=False) if compiled else differentiate
    losses, first_gradients = [], None
    for batch in batches:
        loss, gradients = run(tf.constant(x[batch]), tf.constant(y[batch]))
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        losses.append(float(loss))
        if first_gradients is None:
            first_gradients = [gradient.numpy() for gradient in gradients]
    # Adam makes the loss spike at this scale even on a sound device, hence the median.
    return first_gradients, np.median(losses[-150:])


model = build(fused_lstm)
weights = model.get_weights()
gradients, loss = train(model, compiled=False)

with tf.device("/CPU:0"):
    reference = build(plain_lstm)
    reference.set_weights(weights)
    expected_gradients, expected_loss = train(reference, compiled=True)

print(f"final loss: {loss:.3g}; reference: {expected_loss:.3g}")
assert loss < 1.5 * expected_loss, "the loss ends well above the CPU reference"
error = np.concatenate([(a - b).ravel() for a, b in zip(gradients, expected_gradients)])
scale = np.concatenate([gradient.ravel() for gradient in expected_gradients])
assert np.linalg.norm(error) < 0.05 * np.linalg.norm(scale), "gradients differ from the CPU's"

# /// script
# [tool.firstbad]
# title = "Stacked LSTMs train worse on the GPU than on the CPU."
# timeout = 600
# simulate = false
# origin = "reconstruction"
# severity = "silent"
#
# [[tool.firstbad.workarounds]]
# action = "Train on the CPU."
# cost = "Nothing runs on the GPU."
# confirmed = true
#
# [[tool.firstbad.workarounds]]
# action = "Use one LSTM layer instead of two."
# cost = "It is another, smaller model."
# confirmed = true
#
# [[tool.firstbad.reports]]
# verdict = "wrong"
# pins = { tensorflow-macos = "2.7.0", tensorflow-metal = "0.3.0" }
# platform = "macos-arm64"
# machine = "M1 Max, macOS 12.1"
# symptom = "The loss ends near 1e-6 or lower on the CPU and higher, at times 1e-5, on the GPU."
# source = "Apple Developer Forums"
#
# [[tool.firstbad.reports]]
# verdict = "wrong"
# pins = { tensorflow-macos = "2.8.*", tensorflow-metal = "*" }
# platform = "macos-arm64"
# machine = "M1 Max, macOS 12.1"
# symptom = "The loss ends near 1e-6 or lower on the CPU and higher, at times 1e-5, on the GPU."
# source = "Apple Developer Forums"
# ///
