"""Which package index is in use, and which releases it holds."""
