"""Features of words from templates: their notation, their engine and their vocabulary."""
