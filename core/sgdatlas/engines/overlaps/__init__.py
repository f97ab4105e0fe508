"""Real SGD at finite d, at a cost per step that does not depend on d.

`chain` steps eight runs at once. `scalar_chain` is its fast path for one unit on the sphere.
"""
