"""The build backend, which puts pystruct 0.3.2 with compatibility fixes into our wheel."""
