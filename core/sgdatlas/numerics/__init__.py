"""Numerical tools that know nothing about learning."""
