"""The files in results/, and what they mean: changes, known faults and advice."""
