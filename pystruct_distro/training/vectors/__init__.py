"""Label vectors: where they start, and how they step."""
