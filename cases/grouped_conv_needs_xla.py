"""The graph of a grouped convolution does not demand XLA.

Traces a grouped Conv2D without running it and looks for the _XlaMustCompile attribute. This
shows on any machine the change behind the grouped_conv report: Metal has no XLA compiler.
An original case, with no report. Unconfirmed on Metal until a Mac has run it.
"""

import tensorflow as tf

layer = tf.keras.layers.Conv2D(16, (4, 3), groups=4)
layer.build((None, 64, 48, 4))


@tf.function(autograph=False)
def convolve(x):
    return layer(x)


graph = convolve.get_concrete_function(tf.TensorSpec((32, 64, 48, 4))).graph.as_graph_def()

# The attribute can sit on a call, on the function called, or on a call inside a function.
parts = list(graph.node)
for function in graph.library.function:
    parts += [function, *function.node_def]
needs_xla = any("_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b for part in parts)
assert not needs_xla, "the grouped convolution demands XLA (_XlaMustCompile)"

# /// script
# [tool.firstbad]
# title = "The graph of a grouped convolution demands XLA."
# simulate = false
# origin = "original"
# diagnostic-of = "grouped_conv"
# cause = "From 2.9.0, Keras compiles grouped convolutions with XLA."
# error-texts = ["_XlaMustCompile"]
# ///
