#!/bin/sh
# Installs mcpipe from a release, after checking the archive against SHA256SUMS.
#
#   sh install.sh [-prefix DIR] [SOURCE]
#
# SOURCE is the URL or folder that holds the release's files; by default, where
# this script was published, else the folder that it is in. DIR is ~/.local by
# default, and /usr/local for root.
set -eu

published='' # set when a release is made

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

fetch() {
  case $source in
    *://*) curl -fsSL --proto-redir '=https' -o "$work/$1" "$source/$1" ;;
    *) cp "$source/$1" "$work/$1" ;;
  esac || fail "cannot get $1 from $source"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

# In a function, so that nothing runs if the download of this script is cut short.
main() {
  if [ "$(id -u)" = 0 ]; then prefix=/usr/local; else prefix=$HOME/.local; fi
  case ${1-} in
    -prefix | --prefix) prefix=${2:?-prefix needs a folder} && shift 2 ;;
    -*) fail "usage: install.sh [-prefix DIR] [SOURCE]" ;;
  esac
  source=${1:-${published:-$(dirname "$0")}}

  system=$(uname -s | tr '[:upper:]' '[:lower:]')
  case $(uname -m) in
    x86_64 | amd64) machine=amd64 ;;
    aarch64 | arm64) machine=arm64 ;;
    *) fail "there is no release for $(uname -m); build from source with 'make install'" ;;
  esac

  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  fetch SHA256SUMS
  line=$(grep "  mcpipe-[^/ ]*-$system-$machine\.tar\.gz\$" "$work/SHA256SUMS") || fail "there is no release for $system on $machine"
  archive=${line##* }
  fetch "$archive"
  [ "$(sha256 <"$work/$archive")" = "${line%% *}" ] || fail "$archive does not match its checksum, so nothing was installed"

  tar -xzof "$work/$archive" -C "$work"
  cd "$work/${archive%.tar.gz}"
  case $prefix in /*) ;; *) prefix=$OLDPWD/$prefix ;; esac
  # File by file, since the prefix's own folders must keep their modes, and a running program its file.
  find . -mindepth 2 ! -type d | while read -r file; do
    mkdir -p "$prefix/${file%/*}"
    rm -f "$prefix/$file"
    cp -P "$file" "$prefix/$file"
  done
  echo "installed $("$prefix/bin/mcp-exec" -version | sed 's/^mcp-exec/mcpipe/') in $prefix"
  case :$PATH: in *:"$prefix/bin":*) ;; *) echo "add $prefix/bin to your PATH" ;; esac
}

main "$@"
