"""Restoring into a graph, with the library's report as findings."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_size_t, c_void_p

from ._errors import Finding, MismatchError
from ._graph import Graph
from ._native import (
    ALLOW_CAST,
    ALLOW_MISSING,
    ALLOW_OVERFLOW,
    ALLOW_UNUSED,
    VERIFY_FIRST,
    Owned,
    Patterns,
    Rename,
    RestoreOptions,
    Target,
    decode,
    encode,
    encode_patterns,
    library,
)
from ._transfer import interruptibly


def flags_of(
    allow_missing: bool, allow_unused: bool, allow_cast: bool, allow_overflow: bool, verify_first: bool
) -> int:
    wanted = {
        ALLOW_MISSING: allow_missing,
        ALLOW_UNUSED: allow_unused,
        ALLOW_CAST: allow_cast,
        ALLOW_OVERFLOW: allow_overflow,
        VERIFY_FIRST: verify_first,
    }
    return sum(flag for flag, is_wanted in wanted.items() if is_wanted)


def select(options: RestoreOptions, include: Patterns, exclude: Patterns, renames: Mapping[str, str]) -> None:
    for field, patterns in (("include", encode_patterns(include)), ("exclude", encode_patterns(exclude))):
        if patterns:
            setattr(options, field, (c_char_p * (len(patterns) + 1))(*patterns))
    pairs = [Rename(encode(ours), encode(saved)) for ours, saved in renames.items()]
    options.renames, options.n_renames = (Rename * len(pairs))(*pairs), len(pairs)


def finding_at(report: c_void_p, i: int) -> Finding:
    node = library.report_node(report, i)
    return Finding(
        status=decode(library.status_name(library.report_status(report, i))),
        key=decode(library.report_key(report, i)),
        node=None if node < 0 else node,
        expected=decode(library.report_expected(report, i)),
        found=decode(library.report_found(report, i)),
        message=decode(library.report_message(report, i)),
        tolerated=library.report_tolerated(report, i),
    )


def restore_graph(
    file: Owned, graph: Graph, options: RestoreOptions, targets: Sequence[Target] | None = None
) -> list[Finding]:
    """Restores the targets, or with None the whole graph."""
    report = c_void_p()
    options.report = ctypes.pointer(report)

    def work() -> None:
        if targets is None:
            library.call("restore", file, graph.pointer, ctypes.byref(options))
        else:
            listed = (Target * len(targets))(*targets)
            library.call("restore_nodes", file, listed, c_size_t(len(targets)), ctypes.byref(options))

    def findings() -> list[Finding]:
        return [finding_at(report, i) for i in range(library.report_count(report))]

    try:
        interruptibly(work, options)
        return findings()
    except MismatchError as error:
        error.findings = findings()
        raise
    finally:
        library.report_free(report)
