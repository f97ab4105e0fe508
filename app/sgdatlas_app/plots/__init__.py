"""Bokeh figures that are built once and then fed new data."""
