"""Model files, in the format that docs/model-files.md lays down."""
