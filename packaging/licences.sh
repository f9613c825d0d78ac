#!/usr/bin/env bash
# Writes FOLDER/licenses: the terms of all that the build linked or bundled, and of each shared LIBRARY.
# Usage: packaging/licences.sh BUILD FOLDER LIBRARY...
set -euo pipefail
export LC_ALL=C

build=${1:?usage: $0 BUILD FOLDER LIBRARY...}
licenses=${2:?usage: $0 BUILD FOLDER LIBRARY...}/licenses
shift 2
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

row() { printf '%-24s %-8s %-7s %-16s %s\n' "$@"; }

# debian_rows HOW FILE...
debian_rows() {
    local how=$1 file owners package source version
    shift
    # dpkg lists a file under /lib or /usr/lib, whichever its package said.
    owners=$(realpath "$@" | sed 's|^/usr/|*/|' | xargs dpkg-query --search)
    for file in "$@"; do
        package=$(grep -m 1 -F "/$(basename "$(realpath "$file")")" <<<"$owners" | cut -d : -f 1)
        # shellcheck disable=SC2016
        read -r source version < <(dpkg-query -W -f '${source:Package} ${source:Version}\n' "$package:amd64")
        cp "/usr/share/doc/$package/copyright" "$licenses/$source.txt"
        row "${file##*/}" "$how" Debian "$source" "$version"
    done
}

static_libraries() {
    ninja -C "$build" -t commands gputap | tail -n 1 | grep -oE ' /[^ ]+\.a\b' | cut -c 2- | sort -u
    cc -print-file-name=libgcc.a
    cc -print-file-name=libc_nonshared.a
}

web_rows() {
    local folder
    ninja -C "$build" -t deps web/web_paths.h | grep -oP '^ +\K.*/node_modules/(@[^/]+/)?[^/]+' | sort -u |
        while read -r folder; do
            cat "$folder"/LICEN[SC]E* >"$licenses/${folder##*/}.txt"
            row "web-page" static npm "${folder##*/}" \
                "$(node -p 'require(process.argv[1]).version' "$folder/package.json")"
        done
}

# DuckDB's package has no licence files for the libraries inside it, so these are the notices in their source.
duckdb_notices() {
    cat "$root/.deps/duckdb/LICENSE"
    cd "$root/.deps/duckdb-parts"
    find . -type f | sort | xargs awk -f "$root/packaging/notices.awk"
}

mkdir -p "$licenses"
mapfile -t archives < <(static_libraries)
{
    cat "$root/packaging/licences.txt"
    row file linked from source version
    debian_rows static "${archives[@]}"
    debian_rows shared "$@"
    web_rows
    row libduckdb.so shared npm duckdb "$(<"$root/.deps/duckdb-parts/version")"
} >"$licenses/README"
(duckdb_notices) >"$licenses/duckdb.txt"
for package in libicu-dev libjemalloc2 libpq5; do
    cp "/usr/share/doc/$package/copyright" "$licenses/duckdb-${package%[-0-9]*}.txt"
done
# Debian's files give the common licences only by their path. The eBPF programs are under the GPL 2.
for name in Apache-2.0 BSD GPL-2 GPL-3 LGPL-2.1 LGPL-3 \
    $(grep -ohP 'common-licenses/\K[\w.-]*\w' "$licenses"/*.txt | sort -u); do
    if [[ -f /usr/share/common-licenses/$name ]]; then
        install -D -m 644 "/usr/share/common-licenses/$name" "$licenses/common-licenses/$name"
    fi
done
