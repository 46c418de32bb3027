"""What users write: matrix.toml, cases and files of pins."""
