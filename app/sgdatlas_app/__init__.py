"""The SGD Atlas dashboard and command line. Nothing here is public Python API."""
