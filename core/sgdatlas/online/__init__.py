"""One-pass SGD: theory, simulation, escape times and phases."""
