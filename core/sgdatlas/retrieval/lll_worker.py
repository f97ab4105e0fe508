"""Reduce one basis for each line of input. fpylll takes over signals, so it gets a process."""

import json
import sys

if __name__ == "__main__":
    from fpylll import LLL, IntegerMatrix

    for line in sys.stdin:
        basis = LLL.reduction(IntegerMatrix.from_matrix(json.loads(line)))
        print(json.dumps([list(row) for row in basis]), flush=True)
