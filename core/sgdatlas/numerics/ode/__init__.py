"""The one driver for dy/dt = f(t, y): step control, events, divergence and dense output.

A cached kernel cannot take f as an argument, so the driver asks and its caller answers. Each
`next_…` leaves a state in `integrator.point`, or returns False once it needs no more:

    while is_running(integrator):
        while next_stage(integrator):         write f at the point to `slope_of(integrator)`
        if accepts(integrator, tolerance, …):
            while next_probe(integrator, …):  say how large the point is, and which events hold
            while next_record(integrator):    keep the point, which is at one of the given times
            move_on(integrator)

`plain` is that loop for an f in Python. `stepping` chooses among three methods by the stiffness.
"""
