"""What is run in an environment, and how its end becomes a verdict."""
