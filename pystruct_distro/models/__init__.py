"""pystruct models, one structure a file."""
