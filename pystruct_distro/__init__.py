"""Distributed label representations for pystruct."""
