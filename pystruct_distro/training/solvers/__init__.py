"""What finds the weights under fixed label vectors, and the rounds that alternate with it."""
