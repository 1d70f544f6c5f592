"""Files of ours that the build copies into pystruct. They cannot import pystruct_distro."""
