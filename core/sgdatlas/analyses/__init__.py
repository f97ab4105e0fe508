"""What the curves mean: escape times, phases and their remedies, stability and the mean field."""
