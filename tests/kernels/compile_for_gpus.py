"""Build every Triton program for an A100 and an H100, which needs no GPU."""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from sheafdgl.kernels.gpu import kernels
from tests.kernels.dense_matrices import pattern_of

POINTERS = {torch.float32: "*fp32", torch.float64: "*fp64", torch.int64: "*i64"}


def build(program, grid, *arguments, num_warps, **tile):
    values = dict(zip(program.arg_names, arguments, strict=False)) | tile
    fixed = {
        p.name: values[p.name] for p in program.params if p.is_constexpr or values[p.name] is None
    }
    signature = {
        name: "constexpr"
        if name in fixed
        else POINTERS.get(getattr(values[name], "dtype", 0), "i32")
        for name in program.arg_names
    }
    for capability in (80, 90):
        target = GPUTarget("cuda", capability, 32)
        built = triton.compile(
            ASTSource(program, signature, fixed), target, {"num_warps": num_warps}
        )
        has_atomics = "atom." in built.asm["ptx"]
        print(program.__name__, capability, built.asm["cubin"][1:4].decode(), has_atomics)


if __name__ == "__main__":
    kernels._launch = build
    pattern, x = pattern_of([[0, 1], [1]], 2), torch.ones(2, 4, 16)
    kernels.multiply(pattern, torch.ones(3, 4).double(), x.double())
    kernels.multiply_and_outer(pattern, torch.ones(3, 2, 2, 2), x, x, (torch.ones(2, 2, 2, 2), x))
    kernels.distance(pattern, torch.ones(3, 4), x, x)
    kernels.partners(pattern, torch.ones(3, 4), x, 128)
    kernels.reduce(pattern.rows, torch.ones(3, 4), "max")
