"""Runs the language model example on a tiny model, beside NumPy.

usage: llm.py EXAMPLE COMMAND
"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

EXAMPLE, COMMAND = (str(Path(argument).resolve()) for argument in sys.argv[1:3])
WIDTH, WIDE, HEADS, KV_HEADS, SIZE, VOCABULARY, LAYERS = 32, 48, 4, 2, 8, 300, 2
TOKENS = [5, 299, 17, 5, 80]
CONFIG = {
    "num_hidden_layers": LAYERS, "hidden_size": WIDTH, "intermediate_size": WIDE, "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS, "vocab_size": VOCABULARY, "rms_norm_eps": 1e-5, "rope_theta": 100,
}  # fmt: skip
LAYER = {
    "input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,), "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (KV_HEADS * SIZE, WIDTH), "self_attn.v_proj": (KV_HEADS * SIZE, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH), "mlp.gate_proj": (WIDE, WIDTH), "mlp.up_proj": (WIDE, WIDTH),
    "mlp.down_proj": (WIDTH, WIDE),
}  # fmt: skip


def write_model(folder):
    shapes = {f"layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in LAYER.items()}
    shapes |= {"embed_tokens": (VOCABULARY, WIDTH), "norm": (WIDTH,)}
    random, header, data, weights = np.random.default_rng(0), {}, b"", {}
    for name, shape in shapes.items():
        bits = (random.normal(len(shape) == 1, 0.3, shape).astype("f4").view("u4") >> 16).astype("u2")
        weights[name] = (bits.astype("u4") << 16).view("f4").astype("f8")
        offsets = [len(data), len(data) + bits.nbytes]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        data += bits.tobytes()
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    return weights


def normalise(x, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def in_heads(x, turns):
    x = x.reshape(len(TOKENS), -1, SIZE).transpose(1, 0, 2)
    angles = turns * np.arange(len(TOKENS))[:, None] * 100.0 ** (-np.arange(SIZE // 2) / (SIZE // 2))
    turned = (x[..., : SIZE // 2] + 1j * x[..., SIZE // 2 :]) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag], -1).repeat(HEADS // len(x), 0)


def expected_logits(weights):
    x = weights["embed_tokens"][TOKENS]
    for layer in range(LAYERS):
        w = {name.split(".")[-1]: weights[f"layers.{layer}.{name}"].T for name in LAYER}
        h = normalise(x, w["input_layernorm"])
        q, k, v = (in_heads(h @ w[f"{name}_proj"], name != "v") for name in "qkv")
        scores = np.tril(np.exp(q @ k.transpose(0, 2, 1) / np.sqrt(SIZE)))
        x = x + (scores / scores.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(x.shape) @ w["o_proj"]
        h = normalise(x, w["post_attention_layernorm"])
        gate = h @ w["gate_proj"]
        x = x + (gate / (1 + np.exp(-gate)) * (h @ w["up_proj"])) @ w["down_proj"]
    return weights["embed_tokens"] @ normalise(x[-1], weights["norm"])


class Example(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "hf").mkdir()
        self.weights = write_model(self.folder / "hf")

    def output(self, *words):
        return subprocess.check_output([str(word) for word in words], cwd=self.folder, text=True)

    def test_logits_are_right_from_each_file(self):
        self.output(COMMAND, "convert", "hf", "model.h5", "--attach", "hf/config.json")
        for path in ("hf", "hf/model.safetensors", "model.h5"):
            found = np.array(self.output(EXAMPLE, "logits", path, *TOKENS).split(), float)
            np.testing.assert_allclose(found, expected_logits(self.weights), atol=1e-4)

    def test_a_resumed_fine_tune_learns_the_same_and_writes_only_the_adapter(self):
        lines = self.output(EXAMPLE, "tune", "hf", "whole", 40, *TOKENS).splitlines()
        losses = [float(line.split()[-1]) for line in lines[:-1]]
        self.assertLess(sum(losses[-4:]), sum(losses[:4]))
        self.assertIn(f"wrote {2 * 8 * WIDTH * 4} bytes", lines[-1])
        self.output(EXAMPLE, "tune", "hf", "broken", 13, *TOKENS)
        self.assertEqual(self.output(EXAMPLE, "tune", "hf", "broken", 40, *TOKENS).splitlines(), lines[13:])
        self.assertEqual(self.output(COMMAND, "diff", "whole", "broken"), "")


unittest.main(argv=sys.argv[:1])
