"""Whether label vectors help: systems trained alike, and their differences with intervals."""
