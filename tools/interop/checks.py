"""Each check has a peer write what h5ckpt reads, or the reverse, and returns how many tensors it compared."""

import importlib
import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import h5ckpt
import h5py
import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf
from arrays import NUMERIC_TYPES, Array, Arrays, blanks_like, dotted, noise, require_equal

WORDS = np.array([b"plain", b"", "größe".encode(), b"nul\0inside"], object)


def require_restored(path: Path, wanted: Arrays) -> int:
    found = blanks_like(wanted)
    h5ckpt.restore(path, dotted(found))
    return require_equal(found, wanted)


def require_node_restored(path: Path, node_id: int, wanted: Arrays) -> int:
    found = blanks_like(wanted)
    with h5ckpt.open(path) as file:
        file.restore_nodes({node_id: found})
    return require_equal(found, wanted)


def value_of(variable: Any) -> Array:
    return np.asarray(variable.numpy(), object if variable.dtype == tf.string else None)


def small_model() -> Any:
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, "relu"), keras.layers.Dense(2)])


def tensorflow_objects() -> Any:
    net = tf.Module()
    net.layers = [
        {"kernel": tf.Variable(noise("float32", 40, 30)), "a.b/c": tf.Variable(1.5)} for _ in range(3)
    ]
    net.tied = net.layers[1]["kernel"]
    net.itself = net
    net.types = {dtype: tf.Variable(noise(dtype, 2, 3)) for dtype in NUMERIC_TYPES}
    net.brain_float = tf.Variable(tf.cast(noise("float32", 5), tf.bfloat16))
    net.words = tf.Variable(WORDS)
    optimizer = tf.compat.v1.train.AdamOptimizer()
    optimizer.apply_gradients([(layer["kernel"] * 0.5, layer["kernel"]) for layer in net.layers])
    return tf.train.Checkpoint(net=net, optimizer=optimizer)


def values_by_node_id(root: Any, prefix: str) -> dict[int, Array]:
    """The ids are those that TensorFlow reports, and the values those of the living variables."""
    objects = tf.train.CheckpointView(prefix).match(root)
    stored = tf.train.load_checkpoint(prefix).get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH")
    messages = importlib.import_module("tensorflow.core.protobuf.trackable_object_graph_pb2")
    for node_id, node in enumerate(messages.TrackableObjectGraph.FromString(stored).nodes):
        for slot in node.slot_variables:
            variable = objects[slot.original_variable_node_id]
            objects[slot.slot_variable_node_id] = objects[node_id].get_slot(variable, slot.slot_name)
    values = {node_id: value_of(item) for node_id, item in objects.items() if isinstance(item, tf.Variable)}
    if len(values) != len(tf.train.list_variables(prefix)) - 1:
        raise AssertionError("TensorFlow did not give an id for every variable")
    return values


def tensorflow_writes_and_we_restore_each_node_by_id(command: Path, folder: Path) -> int:
    root, count = tensorflow_objects(), 0
    for name, policy in {"whole": None, "sliced": tf.train.experimental.MaxShardSizePolicy(2000)}.items():
        prefix = root.write(
            str(folder / name), tf.train.CheckpointOptions(experimental_sharding_callback=policy)
        )
        subprocess.run([command, "convert", Path(prefix), folder / "copy.h5"], check=True)
        for node_id, value in values_by_node_id(root, prefix).items():
            for path in (Path(prefix), folder / "copy.h5"):
                count += require_node_restored(path, node_id, {"VARIABLE_VALUE": value})
    return count


def tensorflow_writes_a_saved_model_and_we_restore_layers(command: Path, folder: Path) -> int:
    net = tf.Module()
    net.fc1 = tf.Module()
    layer = {"kernel": noise("float32", 3, 2), "bias": noise("float32", 2)}
    net.fc1.kernel, net.fc1.bias = map(tf.Variable, layer.values())
    tf.saved_model.save(net, str(folder))
    ids = tf.train.CheckpointView(str(folder / "variables" / "variables")).children(0)
    by_path = {f"fc1/{name}": array for name, array in layer.items()}
    return require_node_restored(folder, ids["fc1"], layer) + require_restored(folder, by_path)


def tfjs_module(name: str) -> ModuleType:
    """Imports one module of tensorflowjs without the package's __init__, which needs all its converters."""
    spec = importlib.util.find_spec("tensorflowjs")
    if spec is None:
        raise ModuleNotFoundError("tensorflowjs")
    sys.modules.setdefault("tensorflowjs", importlib.util.module_from_spec(spec))
    return importlib.import_module(f"tensorflowjs.{name}")


def tfjs_groups() -> list[dict[str, Array]]:
    return [
        {"flags": noise("bool", 3), "dense/kernel": noise("float32", 20, 7), "words": WORDS},
        {"counts": noise("int32", 9), "größe": noise("float32"), "spectrum": noise("complex64", 2, 5)},
    ]


def tfjs_write(groups: list[dict[str, Array]], folder: Path, **options: object) -> None:
    entries = [[{"name": name, "data": data} for name, data in group.items()] for group in groups]
    folder.mkdir(exist_ok=True)
    tfjs_module("write_weights").write_weights(entries, str(folder), shard_size_bytes=50, **options)


def tfjs_manifest(folder: Path) -> Any:
    return json.loads((folder / "weights_manifest.json").read_bytes())


def tfjs_read(folder: Path) -> dict[str, Array]:
    weights = tfjs_module("read_weights").read_weights(tfjs_manifest(folder), str(folder), flatten=True)
    return {weight["name"]: weight["data"] for weight in weights}


def tfjs_contents(folder: Path) -> Any:
    """The manifest with each shard's bytes. A save adds an outline, and leaves ".bin" off the shards' names."""
    return [
        {member: value for member, value in group.items() if member != "h5ckpt_python"}
        | {"paths": [(name.removesuffix(".bin"), (folder / name).read_bytes()) for name in group["paths"]]}
        for group in tfjs_manifest(folder)
    ]


def we_export_and_tensorflowjs_reads(command: Path, folder: Path) -> int:
    ours, theirs = folder / "ours", folder / "theirs"
    arrays = {name: array for group in tfjs_groups() for name, array in group.items()}
    h5ckpt.save(dotted(arrays), ours, format="tfjs", max_part_bytes=50)
    tfjs_write([{name: arrays[name] for name in tfjs_read(ours)}], theirs)
    if tfjs_contents(ours) != tfjs_contents(theirs):
        raise AssertionError("the shards or the manifest differ from those of write_weights")
    return require_equal(tfjs_read(ours), arrays)


def tensorflowjs_writes_and_we_restore(command: Path, folder: Path) -> int:
    groups = tfjs_groups()
    quantised = {dtype: noise("float32", 300) - 30 for dtype in ("uint8", "uint16", "float16")}
    tfjs_write([*groups, quantised], folder, quantization_dtype_map={dtype: dtype for dtype in quantised})
    return require_restored(folder, tfjs_read(folder))


def every_type() -> dict[str, Array]:
    arrays = {f"types/{dtype}": noise(dtype, 3, 4) for dtype in NUMERIC_TYPES}
    return arrays | {"scalar": noise("float64"), "empty": noise("int32", 0, 2)}


def safetensors_writes_and_we_restore(command: Path, folder: Path) -> int:
    arrays = every_type()
    safetensors.numpy.save_file(dotted(arrays), folder / "model.safetensors")
    return require_restored(folder / "model.safetensors", arrays)


def we_save_and_safetensors_reads(command: Path, folder: Path) -> int:
    arrays = every_type()
    h5ckpt.save(dotted(arrays), folder / "model.safetensors")
    return require_equal(safetensors.numpy.load_file(folder / "model.safetensors"), dotted(arrays))


def h5py_writes_and_we_restore(command: Path, folder: Path) -> int:
    arrays = every_type()
    with h5py.File(folder / "plain.h5", "w") as file:
        for path, array in arrays.items():
            file.create_dataset(path, data=array, compression="gzip" if array.ndim and array.size else None)
    return require_restored(folder / "plain.h5", arrays)


def read_with_h5py(path: Path, arrays: Arrays) -> dict[str, Array]:
    with h5py.File(path) as file:
        return {name: file["/.ATTRIBUTES/".join(f"/{name}".rsplit("/", 1))][...] for name in arrays}


def we_save_and_h5py_reads(command: Path, folder: Path) -> int:
    arrays = every_type()
    h5ckpt.save(dotted(arrays), folder / "model.h5")
    return require_equal(read_with_h5py(folder / "model.h5", arrays), arrays)


def keras_weights(model: Any) -> dict[str, Array]:
    paths = [f"layers/{layer}/vars/{i}" for layer in ("dense", "dense_1") for i in range(2)]
    return dict(zip(paths, model.get_weights(), strict=True))


def keras_writes_and_we_restore(command: Path, folder: Path) -> int:
    model = small_model()
    model.set_weights([noise("float32", *weight.shape) for weight in model.weights])
    model.save_weights(folder / "model.weights.h5")
    return require_restored(folder / "model.weights.h5", keras_weights(model))


def we_convert_and_keras_predicts_the_same(command: Path, folder: Path) -> int:
    """Keras loads only its own layout, so the weights go back through h5py and set_weights."""
    model, fresh, inputs = small_model(), small_model(), noise("float32", 5, 3)
    model.save_weights(folder / "model.weights.h5")
    subprocess.run([command, "convert", folder / "model.weights.h5", folder / "copy.h5"], check=True)
    fresh.set_weights(list(read_with_h5py(folder / "copy.h5", keras_weights(model)).values()))
    require_equal({"outputs": fresh(inputs).numpy()}, {"outputs": model(inputs).numpy()})
    return require_equal(keras_weights(fresh), keras_weights(model))


CHECKS = (
    tensorflow_writes_and_we_restore_each_node_by_id,
    tensorflow_writes_a_saved_model_and_we_restore_layers,
    tensorflowjs_writes_and_we_restore,
    we_export_and_tensorflowjs_reads,
    safetensors_writes_and_we_restore,
    we_save_and_safetensors_reads,
    h5py_writes_and_we_restore,
    we_save_and_h5py_reads,
    keras_writes_and_we_restore,
    we_convert_and_keras_predicts_the_same,
)
