"""The algorithm itself, on vectors of length d: any data, network, loss and optimizer.

It answers whatever no faster engine supports, and the chains are tested against it.
"""
