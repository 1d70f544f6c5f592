"""scikit-learn estimators over the models and learners, and their files."""
