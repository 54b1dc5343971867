"""Prints "PASSED FAILED" for a Meson testlog.json, counting each test inside a Check program."""

import json
import re
import sys
from pathlib import Path

CHECK_SUMMARY = re.compile(r"^\d+%: Checks: (\d+), Failures: (\d+), Errors: (\d+)$", re.MULTILINE)


def count(result: str, output: str) -> tuple[int, int]:
    summaries = [[int(number) for number in found] for found in CHECK_SUMMARY.findall(output)]
    failed = sum(failures + errors for _, failures, errors in summaries)
    passed = sum(checks for checks, _, _ in summaries) - failed
    if result == "OK":
        return max(passed, 1), 0
    return passed, 0 if result == "SKIP" else max(failed, 1)


def main() -> None:
    tests = [json.loads(line) for line in Path(sys.argv[1]).read_bytes().splitlines()]
    if not tests:
        sys.exit("no test ran")
    counts = [count(test["result"], test.get("stdout") or "") for test in tests]
    print(sum(passed for passed, _ in counts), sum(failed for _, failed in counts))


if __name__ == "__main__":
    main()
