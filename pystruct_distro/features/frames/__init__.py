"""The features of data frames, whose columns are texts, categories and numbers."""
