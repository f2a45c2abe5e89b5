"""Products with sparse matrices of small blocks, which is all that a sheaf computes.

A `Pattern` says where the K entries of such a matrix lie. Its blocks are [K,d] when they are
diagonal and [K,d,d] otherwise, and it acts on signals of shape [rows or columns, d, f].

`fused` holds the differentiable products, and runs them on the `Backend` that `choice` picks for a
tensor. `plain` has the same products in ordinary torch operations. `dense` has the steps between
those products.
"""
