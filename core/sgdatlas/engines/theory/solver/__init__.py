"""From the equations to curves and events. `ode` is one solve, by the driver in `numerics.ode`."""
