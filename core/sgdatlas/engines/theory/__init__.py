"""What SGD does on average: the ODEs, the map of finite steps and the diffusion."""
