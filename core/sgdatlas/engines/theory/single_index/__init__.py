"""One unit learning one direction on the sphere, where the whole state is the overlap m."""
