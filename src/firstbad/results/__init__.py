"""The published record in results/."""
