"""The command ``pystruct-distro``. Nothing here is a public Python interface."""
