"""The GPU's kernels: `kernels` hands tensors to the Triton `programs`.

With `TRITON_INTERPRET=1` set before Triton is imported, they run on CPU tensors, slowly.
"""
