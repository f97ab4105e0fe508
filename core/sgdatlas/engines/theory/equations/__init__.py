"""The right-hand side of the ODEs, dΣ/dt = GΣ + ΣGᵀ + (γ/(p·batch)) V.

`reference` states it in plain NumPy: read that first. `rates` is its compiled twin, on the unknowns
of `layout`. It takes G and V from `averages`, and the optimizer says what a step does with them.
"""
