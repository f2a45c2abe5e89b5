"""Products with sparse matrices of small blocks, which is all that a sheaf computes.

A `Pattern` says where the K entries of such a matrix lie, and `blocks` what forms they may take.
The matrix acts on signals of shape [rows or columns, d, f].

`fused` holds the differentiable products. It runs them on the `Backend` that `choice` picks for a
tensor: `cpu` (Numba), `gpu` (Triton) or `portable` (torch). `plain` has the same products in
ordinary torch operations. `dense` has the steps between those products, `gram` the sums of products
of blocks, and `pairs` a second way to relay.

This package needs neither DGL nor pydantic.
"""
