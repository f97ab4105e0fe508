"""The right-hand side of the ODEs, dΣ/dt = GΣ + ΣGᵀ + (γ/(p·batch)) V.

`reference` states it in plain NumPy: read that first. `rates` is its compiled twin. It takes the
averages over two fields from `moments` or `spectra`, and V from `noise` or `sampling`.
"""
