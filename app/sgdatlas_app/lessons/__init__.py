"""Guided lessons: Markdown files with their settings in them."""
