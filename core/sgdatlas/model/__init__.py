"""What is learned, by what, and from where: settings, activations and starts."""
