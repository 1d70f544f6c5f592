"""Dense features from pretrained word vectors and encoders."""
