"""What answers a problem, by theory or by simulation. docs/architecture.md has the map."""
