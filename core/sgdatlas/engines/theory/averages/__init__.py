"""The Gaussian averages that the equations need: the risk, G, V and the pull on a.

`base` is the seam, and `choose` picks one of the three methods behind it:

    closed_forms    `i2`, `i3` and `i4`, for erf and polynomials
    sampled_noise   I₂ and I₃ by `series`, and V on fixed points, for any other activation
    sampled_pulls   all on fixed points, for any other loss, a lookahead or a teacher that jumps,
                    and for signs or clipping at batch 1
"""
