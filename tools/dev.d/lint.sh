# shellcheck shell=bash
# Formatters and static checks.

: "${root:?}" "${build:?}"

# sources FIND_TEST...: the project's files that pass the test, each ended by a NUL.
sources() {
    find .ci include lib test tools -type f \( "$@" \) -print0 | sort -z
}

lint_format() {
    cd "$root" || return
    sources -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu' | xargs -0 clang-format --dry-run --Werror
}

lint_c() {
    cd "$root" || return
    configure_sanitizers
    local generated
    mapfile -t generated < <(ninja -C "$build/sanitizers" -t targets all | sed -n 's/\.h: CUSTOM_COMMAND.*/.h/p')
    ((${#generated[@]} == 0)) || quietly ninja -C "$build/sanitizers" "${generated[@]}"
    # A third of the analyser's default budget for each function, which is most of this check's time.
    local arguments=(-Xclang -analyzer-config -Xclang max-nodes=75000 -Wno-gnu-zero-variadic-macro-arguments)
    export -f quietly
    sources -name '*.c' | xargs -0 -n 1 -P "$(nproc)" bash -c 'quietly "$@"' - \
        clang-tidy --quiet -p "$build/sanitizers" "${arguments[@]/#/--extra-arg=}"
}

lint_python() {
    cd "$root" || return
    make_venv checks "$root/tools/dev.d/requirements.txt"
    "$build/venv-checks/bin/python" -m ruff check --quiet --no-cache test tools
    # Folder by folder, since scripts import their neighbours by bare names.
    find tools -name '*.py' -printf '%h\0' | sort -zu |
        xargs -0 -n 1 "$build/venv-checks/bin/python" -m mypy --no-error-summary
}

lint_shell() {
    cd "$root" || return
    {
        sources -name '*.sh' -o -name '*.bash'
        sources ! -name '*.*' ! -path 'test/data/*' | xargs -0 grep -lZE '^#!.*[/ ](ba)?sh$'
    } | xargs -0 shellcheck
}

check_lints() {
    check clang-format lint_format
    check clang-tidy lint_c
    check "ruff and mypy" lint_python
    check shellcheck lint_shell
    check "the layers of lib/ and test/" "$PYTHON" "$root/tools/dev.d/check_includes.py" "$root"
    check "unique tags" "$PYTHON" "$root/tools/dev.d/check_tags.py" "$root"
}
