"""File formats: one module each, which reads and writes, behind one registry."""
