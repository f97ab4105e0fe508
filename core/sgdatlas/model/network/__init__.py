"""The student: its activations, and where its weights start."""
