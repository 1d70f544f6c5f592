"""The one stage that holds training samples out.

A model's scores on its own training set are too good to learn anything from. So the samples are
dealt into folds, and each fold is scored by a quick model of the other samples. Those scores choose
among the plan's candidates, and then calibrate the one that is chosen.
"""
