"""From a plot to files: its figure, its data, its script and its studies."""
