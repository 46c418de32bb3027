"""Import pyplot without a display."""

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot
