#!/usr/bin/env bash
# Writes the source of gputap and of the libraries in its tarball that are under the GPL or the LGPL.
# Usage: packaging/sources.sh FOLDER, where dist.sh has written that tarball
set -euo pipefail

tarball=$(realpath "${1:?usage: $0 FOLDER}"/gputap-*.tar.gz)
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
archive=${tarball%-linux-*}-sources.tar
# These ask for no source. One that is not listed is taken to ask for it.
permissive='brotli|curl|cyrus-sasl2|jansson|krb5|libevent|libffi|libisal|libpsl|libssh2'
permissive+='|nghttp2|openldap|openssl|p11-kit|sqlite3|zlib'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
folder=$work/$(basename "$archive" .tar)
mkdir -p "$work/lists/partial" "$folder"

# The archives that this machine uses, with lists of their own: that needs no root and changes nothing.
# shellcheck disable=SC2016
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Origin: Debian' 'Identifier: Packages' |
    sort -u >"$work/sources.list"
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
"${apt[@]}" update

mapfile -t packages < <(tar -xzOf "$tarball" --wildcards '*/licenses/README' |
    awk -v skip="^($permissive)$" '$3 == "Debian" && $4 !~ skip { print $4 "=" $5 }' | sort -u)
if ! (cd "$folder" && "${apt[@]}" source --download-only --only-source "${packages[@]}"); then
    echo "dist-sources: a source is missing. Debian keeps only current versions:" \
        "run apt-get update and apt-get upgrade, then try again" >&2
    exit 1
fi
tar -czf "$folder/gputap.tar.gz" -C "$root" --exclude-vcs-ignores --exclude=./{.git,.deps,build} \
    --transform 's|^\.|gputap|S' .
tar -cf "$archive" -C "$work" --owner=0 --group=0 "${folder##*/}"
echo "$archive"
