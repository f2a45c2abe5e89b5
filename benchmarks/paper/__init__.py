"""docs/accuracy.md, its figures and the README's table, made from the benchmarks' results."""
