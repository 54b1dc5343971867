# shellcheck shell=bash
# Builds the Python package's wheel, and checks it as pip installs it. The checks share packaging.sh's scratch folder.

: "${root:?}" "${build:?}"

# Puts the pinned Python tools first on PATH, their newer Meson among them.
use_python_tools() {
    make_venv checks "$root/tools/dev.d/requirements.txt"
    export PATH=$build/venv-checks/bin:$PATH
}

# build_wheel SOURCE FOLDER [PIP_OPTION...]: makes FOLDER anew, with a wheel that holds its shared libraries.
build_wheel() {
    rm -rf "$2"
    quietly pip wheel --no-deps --no-build-isolation --wheel-dir "$2/plain" "${@:3}" "$1"
    quietly auditwheel repair --wheel-dir "$2" "$2"/plain/*.whl
    rm -r "$2/plain"
    python "$root/tools/dev.d/add_licences.py" "$2"/*.whl
}

# Installs the wheel that install_from_git built.
install_wheel() {
    use_python_tools
    enter_scratch python
    pip install --quiet --no-deps --no-compile --target packages \
        ../git/wheel/h5ckpt-"$(project_version)"-cp3*-abi3-manylinux*.whl
    expect "$(printf '%s\n' _h5ckpt_command bin h5ckpt "h5ckpt-$(project_version).dist-info" h5ckpt.libs)" \
        env LC_ALL=C ls packages
    test -f packages/h5ckpt/py.typed
    test -f packages/h5ckpt/_native.pyi
    expect PyInit__native nm -D --defined-only --just-symbols packages/h5ckpt/_native.abi3.so
}

use_wheel() {
    use_python_tools
    export PYTHONPATH=${scratch:?}/python/packages PATH=$scratch/python/packages/bin:$PATH
}

run_python_tests() {
    python -B -m pytest --quiet -p no:cacheprovider --basetemp=tests "$@"
}

test_wheel() {
    use_wheel
    enter_scratch pytest
    run_python_tests "$root/test/packaging/test_wheel.py" "$root/test/python"
}

# The same installation, with the sanitizers' build of the extension. Python frees little at exit, so leaks are not sought.
test_extension_under_sanitizers() {
    use_wheel
    enter_scratch pytest-sanitizers
    configure_sanitizers
    quietly ninja -C "$build/sanitizers" python-package
    cp "$build/sanitizers/tools/python/_native.abi3.so" "$PYTHONPATH/h5ckpt/"
    # With ASan only preloaded, the command would hang at its exit, in the p11-kit that Debian's HDF5 brings in.
    cp "$build/sanitizers/tools/python/h5ckpt" "$PYTHONPATH/_h5ckpt_command/"
    # ASan must be loaded first, and must find C++'s runtime at its start, in case NumPy throws.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" PYTHONMALLOC=malloc \
        ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 run_python_tests --capture=sys "$root/test/python"
}
