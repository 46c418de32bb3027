"""One Session.run can fetch a momentum update and the gradient that it consumes.

Takes one step on a scalar variable in graph mode, then checks the gradient and the new value.
A reconstruction: the report runs a test of a larger project.
Unconfirmed on Metal until a Mac has run it.
"""

import tensorflow as tf

v1 = tf.compat.v1

with tf.Graph().as_default():
    variable = tf.Variable(0.0)
    optimizer = v1.train.MomentumOptimizer(learning_rate=0.1, momentum=0.9)
    [(gradient, _)] = optimizer.compute_gradients((variable - 1.0) ** 2, [variable])
    update = optimizer.apply_gradients([(gradient, variable)])

    with v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
        session.run(v1.global_variables_initializer())
        _, slope = session.run([update, gradient])
        value = session.run(variable)

assert abs(slope + 2.0) < 1e-3, "the fetched gradient is wrong"
assert abs(value - 0.2) < 1e-3, "the updated variable is wrong"

# /// script
# [tool.firstbad]
# title = "A momentum update crashes when its gradient is fetched too."
# simulate = false
# origin = "reconstruction"
# severity = "crash"
# error-texts = ["MPSApplyMomentumOp"]
#
# [[tool.firstbad.workarounds]]
# action = 'Hide the GPU before TensorFlow uses it: `tf.config.set_visible_devices([], "GPU")`.'
# cost = "Nothing runs on the GPU."
# confirmed = false
#
# [[tool.firstbad.reports]]
# verdict = "crash"
# pins = { tensorflow-macos = "2.11.0", tensorflow-metal = "*" }
# platform = "macos-arm64"
# machine = "M1, macOS 12"
# symptom = "Segmentation fault in MPSApplyMomentumOp."
# source = "https://github.com/tensorflow/tensorflow/issues/59780"
# link = "https://github.com/tensorflow/tensorflow/issues/59780"
# date = "2023-02"
# ///
