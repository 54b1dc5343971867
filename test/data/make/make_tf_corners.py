"""Writes the TensorFlow cases that try the corners of the format. Usage: python make_tf_corners.py OUTPUT_FOLDER"""

import os
import shutil
import sys

import expect
import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model import registration
from tensorflow.python.trackable.base import Trackable

OUT = os.path.abspath(sys.argv[1])
v1 = tf.compat.v1


def case(build):
    """Runs build() inside its case folder; build returns the checkpoint prefix."""
    folder = expect.fresh_case(OUT, "tf", build.__name__)
    os.chdir(folder)
    expect.tensorflow(folder, os.path.normpath(build()))


def counting(*shape, start=0, dtype="float32"):
    return np.arange(start, start + np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def module(**children):
    made = tf.Module()
    for name, child in children.items():
        setattr(made, name, child)
    return made


@case
def saved_model():
    net = module(fc1=module(kernel=tf.Variable(counting(2, 3)), bias=tf.Variable(counting(3, start=10))))
    tf.saved_model.save(net, ".")
    shutil.rmtree("assets")
    os.remove("fingerprint.pb")
    return "variables/variables"


class Note(tf.train.experimental.PythonState):
    def serialize(self):
        return '{"epoch": 3}'

    def deserialize(self, text):
        pass


@case
def table_and_state():
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(["only"], tf.constant([7], tf.int64))
    unfilled = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    return tf.train.Checkpoint(table=table, unfilled=unfilled, note=Note()).write("./ckpt")


class Both(Trackable):
    def _serialize_to_tensors(self):
        return {"": tf.constant(1.0), "x": tf.constant(2.0)}


@case
def empty_names():
    both = Both()
    both._track_trackable(tf.Variable(3.0), "x")
    names = {"": {"": tf.Variable(4.0)}, ".": tf.Variable(5.0), ".ATTRIBUTES": tf.Variable(6.0)}
    return tf.train.Checkpoint(both=both, names=names).write("./ckpt")


@registration.register_serializable(package="corners")
class Pair(Trackable):
    pass


def save_pairs(trackables, file_prefix):
    keys = [path + ending for path in trackables for ending in ("/first", "/second")] + ["of/its/own"]
    values = [tf.constant(float(i + 1)) for i in range(len(keys))]
    tf.raw_ops.SaveV2(
        prefix=file_prefix, tensor_names=keys, shape_and_slices=[""] * len(keys), tensors=values
    )
    return file_prefix


registration.register_checkpoint_saver(
    package="corners",
    name="pairs",
    predicate=lambda candidate: isinstance(candidate, Pair),
    save_fn=save_pairs,
    restore_fn=lambda trackables, merged_prefix: None,
)


@case
def registered_saver():
    return tf.train.Checkpoint(pair=Pair(), step=tf.Variable(9)).write("./ckpt")


@case
def slot_name_taken():
    weight, optimizer = tf.Variable(counting(2)), v1.train.MomentumOptimizer(0.5, 0.9)
    optimizer.apply_gradients([(tf.constant([4.0, 5.0]), weight)])
    optimizer._track_trackable(tf.Variable(0.9), "momentum")
    return tf.train.Checkpoint(weight=weight, optimizer=optimizer).write("./ckpt")


def save_slices(name, whole, boxes):
    """Each box is a (start, length) or None for each axis."""
    specs, values = [], []
    for box in boxes:
        ranges = ":".join(f"{axis[0]},{axis[1]}" if axis else "-" for axis in box)
        specs.append(" ".join(map(str, whole.shape)) + " " + ranges)
        values.append(whole[tuple(slice(axis[0], sum(axis)) if axis else slice(None) for axis in box)])
    tf.raw_ops.SaveV2(prefix="ckpt", tensor_names=[name] * len(boxes), shape_and_slices=specs, tensors=values)
    return "ckpt"


@case
def slices_on_three_axes():
    boxes = [
        [(1, 1), (64, 6), (1, 2)],
        [(0, 1), None, None],
        [(1, 1), (0, 64), None],
        [(1, 1), (64, 6), (0, 1)],
    ]
    return save_slices("cube", counting(2, 70, 3, dtype="int16"), boxes)


class Untyped(Trackable):
    def _serialize_to_tensors(self):
        return {"codes": tf.quantization.quantize([0.0, 1.0], 0.0, 1.0, tf.quint8).output}


def without_expectations(build):
    """For a case that TensorFlow's own reader, or a comparison of all values, cannot take."""
    os.chdir(expect.fresh_case(OUT, "tf", build.__name__))
    build()


@without_expectations
def iterator():
    numbers = iter(tf.data.Dataset.range(5))
    next(numbers)
    tf.train.Checkpoint(iterator=numbers, step=tf.Variable(1), untyped=Untyped()).write("./ckpt")


@without_expectations
def sliced_strings():
    words = np.array([[b"a", b"", b"ccc"], [b"dd\0d", b"e" * 200, b"f"]], object)
    save_slices("words", words, [[None, (1, 2)], [(1, 1), (0, 1)], [(0, 1), (0, 1)]])


@without_expectations
def one_task_of_two():
    save_slices("half", counting(4), [[(0, 2)]])


@without_expectations
def single_file():
    with tf.Graph().as_default(), v1.Session() as session:
        v1.get_variable("w", initializer=[1.0])
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver(write_version=v1.train.SaverDef.V1)
        saver.save(session, "./model.ckpt", write_meta_graph=False, write_state=False)
