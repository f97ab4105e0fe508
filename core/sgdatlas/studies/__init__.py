"""Sweeps, study files and result files."""
