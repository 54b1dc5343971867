"""PyTorch is too large for CI; `tools/dev interop` runs these."""

import json
import runpy

import h5ckpt
import numpy as np
import pytest
from support import DATA, assert_exact, assert_same, command, python

torch = pytest.importorskip("torch")

DTYPES = [
    "bool",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
]
DTYPES += ["float32", "float64", "complex64", "complex128", "float8_e8m0fnu", "float4_e2m1fn_x2"]
DTYPES += ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]


def content(tensor):
    bits = tensor.detach().resolve_conj().resolve_neg().reshape(-1).contiguous().view(torch.uint8)
    return tensor.dtype, tensor.shape, bits.tolist()


def contents(tensors):
    return {key: content(tensor) for key, tensor in tensors.items()}


def new_model(seed):
    torch.manual_seed(seed)
    nn = torch.nn
    model = nn.Sequential(nn.Embedding(11, 6), nn.BatchNorm1d(6), nn.Linear(6, 11)).bfloat16()
    model[2].weight = model[0].weight
    return model, torch.optim.AdamW(model.parameters(), lr=0.1 / seed, betas=(0.9 / seed, 0.99))


def train(model, optimizer):
    optimizer.zero_grad()
    model(torch.arange(11)).square().mean().backward()
    optimizer.step()


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 4)])
def test_every_dtype_is_kept(shape):
    def noise(dtype):
        bits = torch.randint(2 if dtype == torch.bool else 256, (16 * 12,), dtype=torch.uint8)
        return bits.view(dtype)[: int(np.prod(shape))].reshape(shape)

    state = {name: noise(getattr(torch, name)) for name in DTYPES}
    h5ckpt.save(state, "a.h5")
    assert contents(h5ckpt.load("a.h5", framework="torch")) == contents(state)


def test_a_model_goes_through_c_and_back_with_its_ties():
    (model, optimizer), (fresh, _) = new_model(1), new_model(2)
    train(model, optimizer)
    h5ckpt.save(model.state_dict(), "a.h5")
    command("convert", "--compress", "a.h5", "b.h5")
    loaded = h5ckpt.load("b.h5", framework="torch", flat=True)
    assert loaded["0.weight"] is loaded["2.weight"]
    fresh.load_state_dict(loaded)
    assert contents(fresh.state_dict()) == contents(model.state_dict())


def test_a_save_holds_what_torch_save_does_and_training_resumes_from_either():
    def state_of(model, optimizer):
        return {"model": model.state_dict(), "optimizer": optimizer.state_dict()}

    first = new_model(1)
    train(*first)
    h5ckpt.save(state_of(*first), "a.h5")
    torch.save(state_of(*first), "a.pt")
    assert command("diff", "a.pt", "a.h5") == ""
    train(*first)
    for path in ("a.h5", "a.pt"):
        model, optimizer = new_model(2)
        train(model, optimizer)
        state = state_of(model, optimizer)
        h5ckpt.restore(path, state)
        optimizer.load_state_dict(state["optimizer"])
        train(model, optimizer)
        assert contents(model.state_dict()) == contents(first[0].state_dict())


@pytest.mark.parametrize("case", ["views", "dtypes", "convnet"])
def test_a_pt_file_loads_as_torch_loads_it(case):
    path = DATA / "torch" / case / json.loads((DATA / "torch" / case / "expect.json").read_text())["open"]
    theirs = torch.load(path)
    h5ckpt.save(theirs, "a.h5")
    assert command("diff", path, "a.h5") == ""
    ours = h5ckpt.load(path, framework="torch", flat=True)
    assert contents(ours) == contents(h5ckpt.load("a.h5", framework="torch", flat=True))


def test_views_and_lazy_conjugates_are_saved_and_restored_by_value():
    def views(make):
        return {
            "t": make(3, 4).T,
            "cut": make(5, 5)[1:, ::2],
            "conj": make(3).conj(),
            "neg": make(3).conj().imag,
        }

    saved = views(lambda *shape: torch.randn(shape, dtype=torch.complex64))
    blank = views(lambda *shape: torch.zeros(shape, dtype=torch.complex64))
    h5ckpt.save(saved, "a.h5")
    h5ckpt.restore("a.h5", blank)
    assert contents(h5ckpt.load("a.h5", framework="torch")) == contents(blank) == contents(saved)
    with h5ckpt.open("a.h5", framework="torch") as file:
        assert content(file["t"][::-1, 1]) == content(saved["t"].flip(0)[:, 1])
        assert content(file["t"][:1][:]) == content(file["t"][0::-1])


def test_autograd_notices_a_restore():
    weight = torch.nn.Parameter(torch.ones(2))
    loss = weight.square().sum()
    h5ckpt.save({"weight": torch.zeros(2)}, "a.h5")
    h5ckpt.restore("a.h5", {"weight": weight})
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_tensors_without_dense_values_are_refused():
    for tensor in (torch.eye(2).to_sparse(), torch.empty(2, device="meta")):
        with pytest.raises(TypeError, match=r"\['x'\].*no dense values"):
            h5ckpt.save({"x": tensor}, "a.h5")
    view = torch.ones(4096)[1024:2048]
    for size in (8188, 0):
        view.untyped_storage().resize_(size)
        with pytest.raises(ValueError, match="freed or shrunk"):
            h5ckpt.save({"x": view}, "a.h5")


def test_a_parameter_that_is_not_initialized_is_refused_by_its_place():
    with pytest.raises(TypeError, match=r"\['weight'\]: a UninitializedParameter"):
        h5ckpt.save(torch.nn.LazyLinear(2).state_dict(), "a.h5")


def test_each_array_comes_back_in_its_own_framework_and_order():
    image = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    state = {
        "torch": [image, image.bfloat16(), torch.tensor(1)],
        "numpy": np.ones(2),
        "model": new_model(1)[0].state_dict(),
    }
    h5ckpt.save(state | {"parameter": torch.nn.Parameter(image + 1), "size": image.shape}, "a.h5")
    assert_exact(h5ckpt.load("a.h5"), state | {"parameter": image + 1, "size": (2, 3, 4, 5)})
    assert_exact(h5ckpt.load("a.h5", "torch/0", mmap=True), image)
    script = "import sys, h5ckpt; sys.modules['torch'] = None; print(type(h5ckpt.load('a.h5')['torch'][0]))"
    assert python(script).stdout == "<class 'numpy.ndarray'>\n"


def test_a_pt_file_equals_what_torch_loads():
    model, optimizer = new_model(1)
    train(model, optimizer)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5])
    parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
    torch.save(
        {name: part.state_dict() for name, part in parts.items()} | {"none": None, (1, 2): b"x"}, "a.pt"
    )
    h5ckpt.convert("a.pt", "a.h5")
    for path in ("a.pt", "a.h5"):
        assert_exact(h5ckpt.load(path), torch.load("a.pt", weights_only=True))


def test_tensors_without_addresses_are_not_tied():
    pytest.importorskip("torch._lazy.ts_backend").init()
    h5ckpt.save({"a": torch.zeros(2).to("lazy"), "b": torch.ones(2).to("lazy")}, "a.h5")
    assert_same(h5ckpt.load("a.h5"), {"a": torch.zeros(2), "b": torch.ones(2)})


def test_autograd_notices_a_restore_that_failed(tmp_path):
    h5ckpt.save({"a": torch.ones(9999), "b": (last := torch.randn(9999))}, "a.h5")
    path = tmp_path / "a.h5"
    path.write_bytes(path.read_bytes().replace(last.numpy().tobytes()[-64:], bytes(64)))
    state = {"a": torch.zeros(9999), "b": torch.zeros(9999)}
    with pytest.raises(h5ckpt.Error, match="damaged"):
        h5ckpt.restore(path, state)
    assert all(tensor._version for tensor in state.values())


EXAMPLES = DATA.parents[1] / "tools/examples/python"


def test_a_run_that_is_killed_ends_as_one_that_was_not():
    def run(folder, fatal_step=None):
        return python(f"""import os, runpy, sys, h5ckpt
save = h5ckpt.Manager.save
def save_then_die(manager, state, step, **options):
    save(manager, state, step, **options)
    if step == {fatal_step}: os.kill(os.getpid(), 9)
h5ckpt.Manager.save = save_then_die
sys.argv[1:] = [{folder!r}]
runpy.run_path({str(EXAMPLES / "train.py")!r}, run_name="__main__")""").returncode

    assert [run("whole"), run("killed", 30), run("killed", 70), run("killed")] == [0, -9, -9, 0]
    assert_exact(h5ckpt.load("killed"), h5ckpt.load("whole"))


def test_lightning_resumes_through_the_example():
    lightning = pytest.importorskip("lightning")
    from lightning.pytorch.demos.boring_classes import BoringModel

    def fit(epochs, resumed_from=None):
        lightning.seed_everything(1)
        plugin, model = runpy.run_path(str(EXAMPLES / "lightning_io.py"))["H5ckptIO"](), BoringModel()
        trainer = lightning.Trainer(max_epochs=epochs, plugins=[plugin], logger=False, limit_val_batches=0)
        trainer.fit(model, ckpt_path=resumed_from)
        return model.state_dict(), trainer.checkpoint_callback.best_model_path

    (whole, _), (_, path) = fit(2), fit(1)
    assert h5ckpt.open(path).format == "h5ckpt"
    assert_same(fit(2, path)[0], whole)


def test_what_a_pickle_holds_twice_or_without_tensors_loads_as_torch_loads_it():
    shared = {"w": torch.ones(2)}
    torch.save({"a": shared, "b": shared, "loss": torch.nn.MSELoss().state_dict()}, "a.pt")
    loaded = h5ckpt.load("a.pt")
    assert_exact(loaded, torch.load("a.pt", weights_only=True))
    assert loaded["a"] is loaded["b"]


@pytest.mark.parametrize("save", [torch.save, h5ckpt.save])
@pytest.mark.parametrize("extra", [{}, {"step": 1, "a": {}}])
def test_a_conversion_keeps_the_framework_within_dotted_keys_and_the_rate(save, extra):
    save({"model": {"a.b.c.w": torch.ones(2)} | extra, "lr": 1e-3}, "a.ckpt")
    h5ckpt.convert("a.ckpt", "b.safetensors", node="model.a.b")
    assert_same(h5ckpt.load("b.safetensors"), {"c": {"w": torch.ones(2)}})
    h5ckpt.convert("a.ckpt", "c.h5", cast_floats="bf16")
    assert h5ckpt.load("c.h5", "lr") == 1e-3
