"""The driver, the label step, the bridge to stock learners and the fast learner."""
