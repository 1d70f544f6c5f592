"""Trained models, which predict without scikit-learn or pystruct."""
