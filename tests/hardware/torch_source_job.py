"""A bf16 PyTorch job on a GPU. Each line of input names what to run once."""

import sys
import tempfile
import warnings

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

warnings.simplefilter("ignore")


def tensor(*shape, dtype=torch.bfloat16):
    return torch.ones(shape, device="cuda", dtype=dtype, requires_grad=True)


square, single = tensor(4096, 4096), tensor(2048, 2048, dtype=torch.float32).detach()
image, weights = tensor(8, 32, 34, 34), tensor(64, 16, 3, 3)
heads = [tensor(2, 8, 512, 64) for _ in range(3)]
eighth, scale = square.detach().to(torch.float8_e4m3fn), torch.ones((), device="cuda")


def arithmetic():
    torch.autograd.grad((square @ square).sum(), square)
    torch.autograd.grad(F.conv2d(image, weights, groups=2).sum(), (image, weights))
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        with sdpa_kernel(backend):
            torch.autograd.grad(F.scaled_dot_product_attention(*heads, is_causal=True).sum(), heads)
    torch._scaled_mm(eighth, eighth.t(), scale, scale, out_dtype=torch.bfloat16)
    for precision in ("highest", "high"):
        torch.set_float32_matmul_precision(precision)
        single @ single


def collectives():
    values = torch.ones(1000, device="cuda")
    dist.all_reduce(values)
    dist.all_gather_into_tensor(torch.empty(500, device="cuda"), values[:500])
    dist.broadcast(values.half(), 0, async_op=True).wait()
    dist.barrier()


with tempfile.TemporaryDirectory() as folder:
    dist.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
    arithmetic()
    collectives()
    print("ready", flush=True)
    for line in sys.stdin:
        globals()[line.strip()]()
        torch.cuda.synchronize()
        print("ok", flush=True)
    dist.destroy_process_group()
