"""The rows of the performance tables: which workloads each one covers, and its target."""

from dataclasses import dataclass
from enum import Enum, auto

from measure import CPP, EAGER, ENGINES, FLOAT32, LLAMA, LOOP, NUMPY, PEER, PYTORCH


class Scale(Enum):
    """What a row's target is a number of."""

    SPEEDUP = auto()  # At least so many times faster than the peer.
    LIMIT = auto()  # At least this share of memcpy's speed.
    ARITHMETIC = auto()  # At least this share of the speed of a loop of multiply-adds.
    MEBIBYTES = auto()  # At most so much.
    TOKENS = auto()  # As SPEEDUP, with figures in tokens per second.
    READ = auto()  # At least this share of the speed of reading memory.
    DIVERGENCE = auto()  # At least this ratio of the peer's divergence to Tenon's.


@dataclass(frozen=True)
class Row:
    title: str
    workloads: str  # A regular expression for whole names.
    scale: Scale
    target: float | None = None
    mean: bool = False  # The geometric mean of its workloads counts, and not the worst one.
    peers: tuple[str, ...] = (PEER,)  # The fastest of these sides counts.


MPI = ("mpi",)
FASTEST = (PEER, *ENGINES)

OPS = [
    Row("Process start to first result", "start", Scale.SPEEDUP, 30),
    Row("Memory at the first result", "start", Scale.MEBIBYTES, 20),
    Row("Compiling a five-line host", "compile", Scale.SPEEDUP, 12),
    Row("Stripped library and CPU plugin", "size", Scale.MEBIBYTES, 15e6 / 2**20),
    Row("`a + b` on one element", "call/add", Scale.SPEEDUP, 5),
    Row("Forward plus backward, per op", "gradient/.*", Scale.SPEEDUP, 8),
    Row("Casts among float types and uint8", r"cast(/(b?float\d+|uint8)){2}", Scale.LIMIT, 0.9),
    Row("Casts, all pairs", "cast/.*", Scale.LIMIT, 0.5),
    Row("Permuted copies, listed", "permute/listed/.*", Scale.LIMIT, 0.6, mean=True),
    Row("Permuted copies, listed", "permute/listed/.*", Scale.LIMIT, 0.35),
    Row("Permuted copies, random", "permute/random/.*", Scale.LIMIT, 0.6, mean=True),
    Row("Permuted copies, random", "permute/random/.*", Scale.LIMIT, 0.35),
    Row("Transposes of other element sizes", "permute/sizes/.*", Scale.LIMIT),
    Row("Transpose, float32 to bfloat16", "permute/narrowing/.*", Scale.LIMIT, 0.45),
    Row("Images, NHWC uint8 to NCHW float32", "permute/planes/.*", Scale.LIMIT, 0.8),
    Row("Images, NCHW float32 to NHWC uint8", "permute/pixels/.*", Scale.LIMIT),
    Row("Large `add`", "large/add", Scale.LIMIT, 0.9),
    Row("Large `exp`", "large/exp", Scale.LIMIT, 0.9),
    Row("Large `subtract`, `multiply`, `divide`", "large/(subtract|multiply|divide)", Scale.LIMIT),
    Row("Large `tanh`", "large/tanh", Scale.LIMIT),
    Row("Large `add`, broadcast", "large/layout/(scalar|row.*|column.*)", Scale.LIMIT),
    Row("Large `a + b.T`", "large/layout/transposed", Scale.LIMIT),
    Row("Elementwise, 1 Ki to 1 Mi", "elementwise/.*", Scale.SPEEDUP, mean=True),
    Row("Elementwise, 1 Ki to 16 Ki", "elementwise/.*/(1|4|16)Ki", Scale.SPEEDUP, 1),
    Row("Elementwise, 64 Ki to 1 Mi", "elementwise/.*/(64|256|1024)Ki", Scale.SPEEDUP, 1),
    Row("Compiled `x*y + tanh(x)*2 - y/3`, 32 Mi", "compiled/large/mixed", Scale.LIMIT, 0.5),
    Row("Compiled Adam update", "compiled/large/adam", Scale.LIMIT),
    Row("Compiled `sum((x - y) * (x - y))`", "compiled/large/distance", Scale.LIMIT),
    Row("Those formulas compiled, 1 to 64 Ki", "compiled/small/.*", Scale.SPEEDUP, 1),
    Row("Those formulas op by op, 1 to 64 Ki", "eager/small/.*", Scale.SPEEDUP),
    Row("`sum`, whole", "sum/whole", Scale.LIMIT, 0.7),
    Row("`sum`, outer axis", "sum/outer/.*", Scale.LIMIT, 0.7),
    Row("`sum`, inner axis of 4", "sum/inner/4", Scale.LIMIT, 0.7),
    Row("`sum`, other inner axes", "sum/inner/(3|10|100|4096)", Scale.LIMIT),
    Row("`argmax`, whole", "argmax/whole", Scale.LIMIT, 0.7),
    Row("`argmax`, outer axis", "argmax/outer/.*", Scale.LIMIT, 0.7),
    Row("`argmax`, inner axis of 4", "argmax/inner/4", Scale.LIMIT, 0.7),
    Row("`argmax`, inner axis of 1000", "argmax/inner/1000", Scale.LIMIT),
    Row("`var`, whole and long axes", "var/(whole|outer/.*|inner/1000)", Scale.LIMIT, 0.7),
    Row("`var`, inner axis of 4", "var/inner/4", Scale.LIMIT, 0.7),
    Row("`max`", "max/.*", Scale.LIMIT),
    Row("`mean`, `argmax`, `var` of 16²", "small/(mean|argmax|var)/.*", Scale.SPEEDUP, 1),
    Row("`cumulative_sum`", "cumulative_sum/.*", Scale.LIMIT),
    Row("`softmax`, `log_softmax` on 8192 by 4096", "(log_)?softmax/8192x4096", Scale.LIMIT, 0.55),
    Row("`layer_norm` on 8192 by 4096", "layer_norm/8192x4096", Scale.LIMIT, 0.55),
    Row("Those three on short rows", r"((log_)?softmax|layer_norm)/\d+x\d{2,3}", Scale.SPEEDUP),
    Row("`gelu`", "gelu/.*", Scale.SPEEDUP),
    Row("`batch_norm` at inference", "batch_norm/.*", Scale.SPEEDUP),
    Row("`batch_norm`, `dropout`, `cross_entropy` in training", "backward/.*", Scale.SPEEDUP),
    Row("`matmul`, float32 at 2048²", "matmul/large/float32", Scale.SPEEDUP, 0.85),
    Row("`matmul`, float64 at 2048²", "matmul/large/float64", Scale.SPEEDUP, 0.85),
    Row("`matmul`, complex128 at 1024²", "matmul/large/complex128", Scale.SPEEDUP, 0.85),
    Row("`matmul`, 4² to 64²", "matmul/small/.*", Scale.SPEEDUP, 1),
    Row("`matmul`, batched, 4² to 64²", "matmul/batched/.*", Scale.SPEEDUP, 1),
    Row("Matrix times vector", "matmul/vector/.*", Scale.SPEEDUP, 1),
    Row("`matmul`, shapes of network layers", "matmul/layer/.*", Scale.SPEEDUP),
    Row("`matmul`, tall complex128", "matmul/tall/.*", Scale.SPEEDUP),
    Row("`eigh` at 1000²", "eigh/large/.*", Scale.SPEEDUP, 0.7),
    Row("`cholesky` at 1000²", "cholesky/large/.*", Scale.SPEEDUP, 0.7),
    Row("`solve` at 1000²", "solve/large/.*", Scale.SPEEDUP, 0.7),
    Row("Those three, batched, 4² and 32²", "(eigh|cholesky|solve)/batched/.*", Scale.SPEEDUP),
    Row("3-D FFT at 120³", "fft/cube/.*", Scale.SPEEDUP, 0.7),
    Row("3-D real FFT at 120³", "fft/real/.*", Scale.SPEEDUP),
    Row("3-D FFT, batched, 24³ to 48³", "fft/batched/.*", Scale.SPEEDUP),
    Row("`sort`, 4 Mi float32, against NumPy", "sort/1x.*", Scale.SPEEDUP, 1, peers=(NUMPY,)),
    Row("`sort`, 4 Mi float32", "sort/1x.*", Scale.SPEEDUP),
    Row("`argsort`, 1 Mi float32", "argsort/1x.*", Scale.SPEEDUP),
    Row("`sort` and `argsort`, short rows", r"(arg)?sort/\d\d+x.*", Scale.SPEEDUP),
    Row("`top_k`", "top_k/.*", Scale.SPEEDUP),
    Row("Large `take` of rows", "take/large", Scale.LIMIT),
    Row("`take`, `take_along_axis`, `scatter`", "index/.*", Scale.SPEEDUP),
    Row("`nonzero`, `take_masked`", "mask/.*", Scale.SPEEDUP),
    Row("Large `all_reduce`, against MPI", "all_reduce/large", Scale.SPEEDUP, 0.9, peers=MPI),
    Row("`all_reduce` of 1 MiB, against MPI", "all_reduce/medium", Scale.SPEEDUP, peers=MPI),
    Row("`all_reduce` of 4 bytes, against MPI", "all_reduce/small", Scale.SPEEDUP, peers=MPI),
]

PLANS = [
    Row("MiniLM-L6, 1 text of 16 tokens", "minilm/1x16", Scale.SPEEDUP, 1.5, peers=FASTEST),
    Row("MiniLM-L6, 1 text of 128 tokens", "minilm/1x128", Scale.SPEEDUP, 1.25, peers=FASTEST),
    Row("MiniLM-L6, 32 texts of 128 tokens", "minilm/32x128", Scale.SPEEDUP, 1.15, peers=FASTEST),
    Row("ResNet-18, one image", "resnet18/1", Scale.SPEEDUP, 1.7, peers=FASTEST),
    Row("ResNet-18, 8 images", "resnet18/8", Scale.SPEEDUP, 2, peers=FASTEST),
    Row(
        "Multiply-adds of MiniLM-L6, 32 texts",
        "minilm/32x128",
        Scale.ARITHMETIC,
        0.9,
        peers=FASTEST,
    ),
    Row("Multiply-adds of ResNet-18, 8 images", "resnet18/8", Scale.ARITHMETIC, peers=FASTEST),
    Row("A compiled chain of 100 tiny ops", "chain/100_ops", Scale.SPEEDUP, 3, peers=(EAGER,)),
    Row("AdamW on 16 Mi float32", "training/adamw", Scale.SPEEDUP, 1),
    Row("A training step of a small CNN", "training/cnn", Scale.SPEEDUP, 1),
    Row("Decompositions in turn with other ops", "pools/.*", Scale.SPEEDUP),
]

OTHER_MODELS = {
    "resnet50": "ResNet-50",
    "mobilenet": "MobileNetV2",
    "vit": "ViT-base",
    "distilbert": "DistilBERT, 128 tokens",
    "whisper": "Whisper-tiny's encoder, 30 s",
    "decoder": "A decoder of 135M weights, one token after 128",
    "gru": "GRU, 2 layers of 256, 100 steps",
    "lstm": "LSTM, the same",
    "piper": "A Piper voice, 40 phonemes",
}
EACH_MODEL = f"(minilm|resnet18|{'|'.join(OTHER_MODELS)})"
ONNX_RUNTIME = ENGINES[:1]

FILES = [
    *(
        Row(row.title, f"file/{name}", Scale.SPEEDUP, row.target, peers=ENGINES)
        for row, name in zip(
            PLANS,
            ["minilm-1x16", "minilm", "minilm-32x128", "resnet18", "resnet18-8"],
            strict=False,
        )
    ),
    *(
        Row(title, f"file/{name}", Scale.SPEEDUP, 1.05, peers=ENGINES)
        for name, title in OTHER_MODELS.items()
    ),
    Row(
        "ResNet-50 to Piper", f"file/({'|'.join(OTHER_MODELS)})", Scale.SPEEDUP, 1.3, True, ENGINES
    ),
    Row("MiniLM-L6, every length new", "new_lengths", Scale.SPEEDUP, 1.1, peers=ENGINES),
    Row("Opening to first result, MiniLM-L6", "first/minilm", Scale.SPEEDUP, 3, peers=ONNX_RUNTIME),
    Row("Opening to first result", f"first/{EACH_MODEL}", Scale.SPEEDUP, 3, True, ONNX_RUNTIME),
    Row("Peak memory, MiniLM-L6", "first/minilm", Scale.MEBIBYTES, peers=ONNX_RUNTIME),
    Row("Peak memory", f"first/{EACH_MODEL}", Scale.MEBIBYTES, mean=True, peers=ONNX_RUNTIME),
    Row("Stripped library, `cpu` and `onnx`", "size_with_onnx", Scale.MEBIBYTES, 10),
]

# Each file of SmolLM2, with its targets for the prompt and for decoding.
GGUF = {"BF16": (1.7, None), "Q8_0": (2, 1.5), "Q4_0": (1.7, 1.5), "Q4_K_M": (2, 1.5)}
ON_LLAMA = (LLAMA,)

NARROW = [
    *(
        Row(f"{name}, {title}", f"{kind}/{name}/128", Scale.TOKENS, target, peers=ON_LLAMA)
        for name, targets in GGUF.items()
        for title, kind, target in zip(
            ("a prompt of 128", "decoding 64 more"), ("prompt", "decode"), targets, strict=True
        )
    ),
    Row("BF16, decoding, bytes read", "decode/BF16/128", Scale.READ, 0.85, peers=ON_LLAMA),
    Row("A prompt of 2,048", "prompt/.*/2048", Scale.TOKENS, 1.3, peers=ON_LLAMA),
    Row("Decoding after that", "decode/.*/2048", Scale.TOKENS, 1.3, peers=ON_LLAMA),
    *(
        Row(f"{name}, peak memory", f"decode/{name}/128", Scale.MEBIBYTES, peers=ON_LLAMA)
        for name in GGUF
    ),
    *(
        Row(f"{name}, divergence", f"divergence/{name}", Scale.DIVERGENCE, 0.91, peers=ON_LLAMA)
        for name in list(GGUF)[1:]
    ),
    Row("`linear`, 16 bits, 1 to 64 rows", "half/.*", Scale.SPEEDUP, mean=True, peers=(FLOAT32,)),
    Row("`linear`, 16 bits, 1 to 64 rows", "half/.*", Scale.SPEEDUP, 1, peers=(FLOAT32,)),
    Row("MiniLM-L6 in int8, 1 text of 128", "file/int8", Scale.SPEEDUP, 1.2, peers=ONNX_RUNTIME),
    Row("The same, 32 texts", "file/int8-32x128", Scale.SPEEDUP, 1.2, peers=ONNX_RUNTIME),
    *(
        Row(f"7B's layers, {name}, {title}", f"7b/{mode}/{pattern}/.*/{rows}", scale, mean=True)
        for title, rows, scale in (
            ("1 row, bytes read", 1, Scale.READ),
            ("128 rows, multiply-adds", 128, Scale.ARITHMETIC),
        )
        for name, mode, pattern in (
            *((name.upper(), "int8", name) for name in ("q4_0", "q4_k", "q6_k", "q8_0")),
            ("float32 activations", "float32", ".*"),
        )
    ),
]

CUBE = r"7_points/128\^3/float64"
SIMULATION = [
    *(
        Row(title, f"stencil/{workloads}", Scale.SPEEDUP, target, peers=(LOOP,))
        for title, workloads, target in (
            ("7-point stencil on 128³, from slices", f"slices/{CUBE}", 0.667),
            ("The same, periodic, from `roll`", f"rolls/{CUBE}", 0.5),
            ("Stencils in 2-D and 3-D, from slices", "slices/.*", 0.667),
            ("The same, from `roll`", "rolls/.*", 0.5),
            ("The same, from `pad`", "padded/.*", 0.5),
        )
    ),
    Row("Forces of a neural potential", "potential/forces", Scale.SPEEDUP, 3, peers=(PYTORCH,)),
    Row("Training on them", "potential/training", Scale.SPEEDUP, 3, peers=(PYTORCH,)),
    Row("`hessian` for 64 atoms", "hessian/64", Scale.SPEEDUP, 10, peers=(PYTORCH,)),
    Row("A step of adapters", "adapters/step", Scale.SPEEDUP, 1.3, peers=(PYTORCH,)),
    Row("Its memory", "adapters/step", Scale.MEBIBYTES, peers=(PYTORCH,)),
]

IN_PYTHON = (NUMPY, PYTORCH)
PYTHON = [
    Row("`a + b` on one element", "python/add", Scale.SPEEDUP, 1, peers=IN_PYTHON),
    Row("The same, against PyTorch", "python/add", Scale.SPEEDUP, 3, peers=(PYTORCH,)),
    Row("`sum` of one element", "python/sum", Scale.SPEEDUP, peers=IN_PYTHON),
    Row("A slice of a matrix", "python/slice", Scale.SPEEDUP, peers=IN_PYTHON),
    Row("`matmul`, float32 at 2048²", "python/matmul", Scale.SPEEDUP, peers=IN_PYTHON),
    Row("MiniLM-L6, 16 tokens", "python/model/minilm", Scale.SPEEDUP, 0.95, peers=(CPP,)),
    Row("MobileNetV2", "python/model/mobilenet", Scale.SPEEDUP, 0.95, peers=(CPP,)),
]

TABLES = {
    "ops": OPS,
    "plans": PLANS,
    "files": FILES,
    "narrow": NARROW,
    "simulation": SIMULATION,
    "python": PYTHON,
}
