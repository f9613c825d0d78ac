#!/usr/bin/env bash
# Runs every linter, even after one has failed.
# Usage: scripts/lint.sh BUILD, where BUILD has been built with -Dtests=true
set -uo pipefail

build=$(realpath "${1:?usage: $0 BUILD}")
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
PATH=$PATH:$PWD/.deps/lint/bin
failed=()

check() {
    echo "== $1"
    "${@:2}" || failed+=("$1")
}

files_named() {
    local pattern
    for pattern in "$@"; do
        find src tests bench examples scripts packaging -name "$pattern" -print0
    done
}

c_format() {
    files_named '*.[ch]' '*.cc' '*.cpp' '*.cu' | xargs -0 -r clang-format --dry-run --Werror
}

c_tidy() {
    files_named '*.c' '*.cc' '*.cpp' | xargs -0 python3 scripts/tidy.py "$build"
}

check clang-format c_format
check clang-tidy c_tidy
check shellcheck shellcheck .ci/run scripts/*.sh packaging/*.sh packaging/help/*.bash packaging/debian/prerm
check biome env -C web node_modules/.bin/biome ci --error-on-warnings .
check tsc web/node_modules/.bin/tsc -p web
check "ruff check" ruff check .
check "ruff format" ruff format --check .
check mypy mypy bench/*.py scripts
# Apart, because the jobs are run as scripts and import each other by their bare names.
check "mypy with PyTorch" mypy --python-executable .deps/torch/bin/python --python-version 3.12 \
    bench/jobs bench/zoo/jobs examples

if ((${#failed[@]})); then
    printf 'lint failed: %s\n' "${failed[@]}"
    exit 1
fi
