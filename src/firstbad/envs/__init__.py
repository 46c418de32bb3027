"""From requirements to exact pins, and from pins to an environment."""
