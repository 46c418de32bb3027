"""What the records mean: changes, known faults and advice."""
