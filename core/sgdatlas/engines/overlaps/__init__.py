"""Real SGD at finite d, at a cost per step that does not depend on d.

`simulate` is the computation. `sgd` groups runs by eight, and `chain` and `scalar_chain` step them.
"""
