"""Files whose rows have columns, and the roles of those columns."""
