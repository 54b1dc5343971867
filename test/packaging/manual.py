"""Runs the C and the shell sessions in README.md and docs/, and checks what those pages say that they print.

usage: manual.py SOURCE_ROOT COMMAND LIBRARY [MPI_LIBRARY] -- COMPILER...

A block with a main() is a program. A page's other blocks make one program, in order: what comes before the end of
a block's last function goes above main(), and the rest inside it. A page's console blocks run after its programs.
"""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SPLIT = sys.argv.index("--")
ROOT, COMMAND, *LIBRARIES = (Path(argument).resolve() for argument in sys.argv[1:SPLIT])
COMPILER = sys.argv[SPLIT + 1 :]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wno-unused-parameter", "-Werror"]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
HEADERS = ["h5ckpt.h", "inttypes.h", "stdio.h", "stdlib.h", "string.h"]

# What a page leaves to its reader: the statements before and after its own.
CONTEXT = {
    "formats.md": (
        "float kernel[2][3] = {{0}}; h5ckpt_graph *graph = h5ckpt_graph_new();",
        """
        h5ckpt_file *file;
        h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = H5CKPT_ALLOW_UNUSED,
                                          .renames = &(h5ckpt_rename){"fc1", "net/heads/policy"}, .n_renames = 1};
        if (h5ckpt_open("data/tf/modules", NULL, &file, NULL) || h5ckpt_restore(file, graph, &options, NULL) ||
            kernel[1][2] == 0)
            return 1;
        h5ckpt_close(file);
        h5ckpt_graph_free(graph);
        """,
    ),
}


def blocks(page):
    """Each fenced block's language and text, and whether it directly follows a block of C."""
    text, previous = page.read_text(), None
    for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        follows_c = previous and previous[1] == "c" and not text[previous.end() : block.start()].strip()
        yield block[1], block[2], bool(follows_c)
        previous = block


def texts(page, wanted):
    return [text for language, text, _ in blocks(page) if language == wanted]


def uses_mpi(code):
    return "MPI_" in code or "h5ckpt_mpi" in code


def join(fragments, before, after):
    """A page that shows any includes must show all that it needs."""
    code = "".join(fragments)
    headers = [] if "#include" in code else HEADERS + ["h5ckpt_mpi.h"] * uses_mpi(code)
    above, inside = [f"#include <{header}>\n" for header in headers], []
    for fragment in fragments:
        functions = re.match(r".*^\{$.*?^\}\n", fragment, re.MULTILINE | re.DOTALL)
        cut = functions.end() if functions else 0
        above.append(fragment[:cut])
        inside.append(fragment[cut:])
    return "\n".join([*above, "int main(void)\n{", before, *inside, after, "}\n"])


def programs(page):
    whole = [code for code in texts(page, "c") if re.search(r"^int main\(", code, re.MULTILINE)]
    fragments = [code for code in texts(page, "c") if code not in whole]
    return whole + ([join(fragments, *CONTEXT.get(page.name, ("", "")))] if fragments else [])


def anchors(page):
    prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def write_model_folder(folder):
    """Stands for a download of SmolLM2: two of its tensors, filled with ones, and a configuration."""
    ones = b"\x80\x3f" * 576
    names = ["model.layers.0.input_layernorm.weight", "model.norm.weight"]
    header = json.dumps(
        {
            name: {"dtype": "BF16", "shape": [576], "data_offsets": [i * len(ones), (i + 1) * len(ones)]}
            for i, name in enumerate(names)
        }
    ).encode()
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + ones * len(names))
    (folder / "config.json").write_text('{"hidden_size": 576}')


class Manual(unittest.TestCase):
    maxDiff = None

    def new_folder(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "data").symlink_to(ROOT / "test/data")
        write_model_folder(self.folder / "SmolLM2-135M")

    def output(self, command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, f"{command}\n{done.stdout}{done.stderr}")
        return done.stdout

    def build(self, code, *flags):
        (self.folder / "page.c").write_text(code)
        self.output([*flags, "-std=c11", *WARNINGS, "-I", ROOT / "include", "-o", "page"])

    def run_program(self, code):
        paths = [f"-Wl,-rpath,{library.parent}" for library in LIBRARIES]
        if not uses_mpi(code):
            self.build(code, *COMPILER, "page.c", LIBRARIES[0], *paths, "-lm")
            return self.output(["./page"])
        if len(LIBRARIES) == 1:
            self.skipTest("built without MPI")
        mpi_flags = self.output(["pkg-config", "--cflags", "--libs", "mpi-c"]).split()
        self.build(code, *COMPILER, "page.c", *LIBRARIES, *paths, *mpi_flags, "-lm")
        return self.output([ROOT / "test/packaging/mpirun.sh", "./page"])

    def check_sessions(self, page):
        environment = os.environ | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
        for example in re.split(r"^\$ ", "".join(texts(page, "console")), flags=re.MULTILINE)[1:]:
            line, shown = example.split("\n", 1)
            with self.subTest(line):
                shell = ["sh", "-c", f"exec 2>&1; {line}"]
                done = subprocess.run(
                    shell, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
                )
                self.assertEqual(done.stdout, shown)
                self.assertTrue(shown or done.returncode == 0)

    def test_each_page_runs_and_prints_what_it_shows(self):
        guide, tour = ROOT / "docs/guide.md", ROOT / "docs/command.md"
        for page in PAGES:
            if page == tour:
                continue
            with self.subTest(page.name):
                self.new_folder()
                printed = "\n" + "".join(self.run_program(code) for code in programs(page))
                for language, text, follows_c in blocks(page):
                    if language == "text" and follows_c:
                        self.assertIn("\n" + text, printed)
                self.check_sessions(page)
                if page == guide:  # The tour of the command uses the guide's files.
                    self.check_sessions(tour)

    def test_manual_shows_the_build_files_that_are_tested(self):
        for language, name in [("cmake", "CMakeLists.txt"), ("meson", "meson.build")]:
            tested = (ROOT / "test/packaging/consumer" / name).read_text()
            self.assertEqual(texts(ROOT / "docs/building.md", language), [tested])

    def test_code_for_devices_is_from_the_examples(self):
        for language, name in [("opencl", "opencl.c"), ("cuda", "cuda.cu")]:
            example = " ".join((ROOT / "tools/examples/device" / name).read_text().split())
            excerpts = [text for page in PAGES for text in texts(page, language)]
            self.assertTrue(excerpts)
            for excerpt in excerpts:
                self.assertIn(" ".join(excerpt.split()), example)

    def test_links_lead_to_files_and_headings(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))


unittest.main(argv=sys.argv[:1])
