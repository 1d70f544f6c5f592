"""The fast learner of the hinge: coordinate ascent in the dual."""
