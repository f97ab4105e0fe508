"""Sweeps, study files and result files.

A `study` is a computation from the `catalogue` over a grid of `values`, with `ties` between them.
`study_files` reads one, `sweeps` runs it with the parts in `running`, and `result_files`
and `scripts` write what came of it. `migrations` brings what earlier releases stored up to date.
"""
