"""From the equations to curves and events.

`theory` is the computation, `ode` one solve, and `stepping` and `forecast` one step of it.
"""
