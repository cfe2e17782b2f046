"""A diffusion transformer, compiled whole, block by block, and with its block as a region."""

import torch
from torch import nn
from torch.nn import functional

from drcompile import benchmark

WIDTH, HEADS = 64, 4


def normalize(x):
    # Not `nn.LayerNorm`, whose epsilon becomes an input under dynamic shapes and stops a region
    # from being reused.
    return functional.layer_norm(x, (WIDTH,))


def attend(*query_key_value):
    by_head = [each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in query_key_value]
    return functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(-2)


def two_layers(hidden, activation):
    return nn.Sequential(nn.Linear(WIDTH, hidden), activation, nn.Linear(hidden, WIDTH))


class Block(nn.Module):
    """Self-attention, attention to the prompt, and a perceptron. Time modulates first and last."""

    def __init__(self):
        super().__init__()
        self.modulation = nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, 6 * WIDTH))
        self.into_self, self.from_self = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.ask_prompt, self.from_prompt = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.read_prompt = nn.Linear(WIDTH, 2 * WIDTH)
        self.perceptron = two_layers(4 * WIDTH, nn.GELU("tanh"))

    def forward(self, x, prompt, time):
        factors = self.modulation(time).unsqueeze(1).chunk(6, -1)

        def modulated(layer, x, shift, scale, gate):
            return x + gate * layer(normalize(x) * (1 + scale) + shift)

        x = modulated(self.attend_to_self, x, *factors[:3])
        x = x + self.attend_to_prompt(normalize(x), prompt)
        return modulated(self.perceptron, x, *factors[3:])

    def attend_to_self(self, x):
        return self.from_self(attend(*self.into_self(x).chunk(3, -1)))

    def attend_to_prompt(self, x, prompt):
        return self.from_prompt(attend(self.ask_prompt(x), *self.read_prompt(prompt).chunk(2, -1)))


class Region(Block):
    @torch.compiler.nested_compile_region
    def forward(self, x, prompt, time):
        return Block.forward(self, x, prompt, time)


class Denoiser(nn.Module):
    def __init__(self, blocks):
        super().__init__()
        self.embed_time = two_layers(WIDTH, nn.SiLU())
        self.blocks = nn.ModuleList(blocks)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))

    def forward(self, x, prompt, time):
        time = self.embed_time(time)
        for block in self.blocks:
            x = block(x, prompt, time)
        return self.head(x)


@benchmark(variants={"full_inductor": {}}, warmup={"blocks": 1}, scale="blocks", cost=130)
@benchmark(
    variants={
        "regional_inductor": {"each_block": True},
        "hierarchical_inductor": {"block": Region},
        "hierarchical_dynamic": {"block": Region, "dynamic": True},
    },
    warmup={"blocks": 2},  # The second block is the first to reuse anything.
    scale="blocks",
    cost=120,
)
def diffusion_dit(block=Block, each_block=False, dynamic=False, blocks=4):
    torch.set_float32_matmul_precision("high")
    compiled = torch.compile(dynamic=dynamic, fullgraph=True)
    if each_block:
        model = Denoiser(compiled(block()) for _ in range(blocks)).eval()
    else:
        model = compiled(Denoiser(block() for _ in range(blocks)).eval())
    images = [torch.randn(1, tokens, WIDTH) for tokens in ((16, 24) if dynamic else (16,))]
    prompt, time = torch.randn(1, 8, WIDTH), torch.randn(1, WIDTH)

    @torch.no_grad()
    def denoise():
        return [model(image, prompt, time) for image in images]

    return denoise
