"""The CPU's kernels.

`kernels` hands tensors to the Numba `loops`, which compute on the `vectors` that fit the
processor's registers. `threads` compiles a loop and runs it, and `memory` holds the results.
"""
