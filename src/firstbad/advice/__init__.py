"""What the results mean for one person: the faults of their versions, and what to do."""
