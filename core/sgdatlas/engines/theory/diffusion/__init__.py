"""The ODEs plus the noise that they leave out, for any width, at a cost that ignores d.

`reference` states the method in plain NumPy: read that first. `kicks` and `paths` are its compiled
twin, and `scope` says when to trust it.
"""
