#!/usr/bin/env bash
# Installs the man page and the completions, made from what the program's --help says. meson install runs it.
# Usage: MESON_INSTALL_DESTDIR_PREFIX=PREFIX packaging/manuals.sh GPUTAP
set -euo pipefail

gputap=$(realpath "${1:?usage: $0 GPUTAP}")
share=$MESON_INSTALL_DESTDIR_PREFIX/share
cd "$(dirname "${BASH_SOURCE[0]}")/help"
umask 022

help=$(
    "$gputap" --help
    for command in $("$gputap" --help | awk '/^  [a-z]/ { print $1 }'); do
        echo "== $command"
        "$gputap" "$command" --help
    done
)
# The refusal of a source lists them all.
sources=$("$gputap" record --with '?' 2>&1 | sed -E 's/.*choose from (.*) \(.*/\1/; s/,| and//g' || true)

write() {
    mkdir -p "$(dirname "$2")"
    awk -v version="$("$gputap" --version)" -v date="$(date -u -r "$gputap" +%F)" -v sources="$sources" \
        -f parse.awk -f "$1" <<<"$help" >"$2"
}

write man.awk "$share/man/man1/gputap.1"
write bash.awk "$share/bash-completion/completions/gputap"
write zsh.awk "$share/zsh/site-functions/_gputap"
