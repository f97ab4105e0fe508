"""Formulas that people type: parsed from a whitelist, and never evaluated as Python."""
