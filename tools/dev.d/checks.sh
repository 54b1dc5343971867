# shellcheck shell=bash
# Runs checks and test suites, and counts them.

: "${root:?}" "${build:?}"
passed=0
failures=()
failed=0

# check TITLE COMMAND...: runs the command to its first failure, and goes on whatever the result. It counts as one
# test, or as the tests that it ran through run_suite.
check() {
    local title=$1 started=$SECONDS status good=0 bad=0
    echo "== $title"
    mkdir -p "$build"
    counts=$(mktemp "$build/counts.XXXXXX")
    # In a condition, as with `||`, the subshell would ignore `set -e`.
    set +e
    (
        set -e
        "${@:2}"
    )
    status=$?
    set -e
    [[ ! -s $counts ]] || read -r good bad <"$counts"
    rm "$counts"
    if ((status == 0)); then
        passed=$((passed + (good ? good : 1)))
        echo "   passed in $((SECONDS - started)) s"
    else
        passed=$((passed + good))
        failed=$((failed + (bad ? bad : 1)))
        failures+=("$title")
        echo "   FAILED after $((SECONDS - started)) s"
    fi
}

summarise() {
    ((failed == 0)) || printf 'FAILED: %s\n' "${failures[@]}"
    echo "$passed passed, $failed failed"
    ((failed == 0))
}

# run_suite NAME [MESON_TEST_ARGUMENT...]: builds and runs the tests of build/NAME.
run_suite() {
    local folder=$build/$1 status=0
    # Given no names, Meson would build everything too, but print a line for each file.
    (($# > 1)) || quietly ninja -C "$folder"
    rm -f "$folder"/meson-logs/testlog*.json
    NINJA_STATUS='ninja: ' meson test -C "$folder" --print-errorlogs "${@:2}" |
        grep -v -e '^ninja: ' -e '^$' || status=$?
    "$PYTHON" "$root/tools/dev.d/count_tests.py" "$folder"/meson-logs/testlog*.json >"$counts"
    return "$status"
}

configure_sanitizers() {
    configure sanitizers gcc "${TEST_OPTIONS[@]}" -Doptimization=1 -Db_sanitize=address,undefined \
        -Dpython=true -Dc_args=-fno-sanitize-recover=all
}

suite_under_sanitizers() {
    configure_sanitizers
    UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 run_suite sanitizers
}

threads_under_sanitizer() {
    configure threads gcc "${TEST_OPTIONS[@]}" -Doptimization=1 -Db_sanitize=thread
    # gcc 12's ThreadSanitizer cannot start where the kernel randomises addresses by more than 28 bits.
    local wrapper=()
    ! setarch -R true 2>/dev/null || wrapper=(--wrapper "setarch -R")
    TSAN_OPTIONS=halt_on_error=1 run_suite threads "${wrapper[@]}" threads
}

# suite_on_posix_path [TEST...]
suite_on_posix_path() {
    configure posix clang "${TEST_OPTIONS[@]}" -Doptimization=1 -Ddebug=false -Dposix_only=true
    quietly ninja -C "$build/posix"
    run_suite posix "$@"
}
