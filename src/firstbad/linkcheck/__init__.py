"""Tell from two macOS wheels, on any machine, whether a plugin would load into its host."""
