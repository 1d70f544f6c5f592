"""From ``X`` and ``y`` to numbered, featurised training sets."""
