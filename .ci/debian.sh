# shellcheck shell=bash
# unpack_debian SUITE ARCH DIR PACKAGE...: unpacks Debian's packages into DIR, without their
# dependencies. It has a private apt state, so nothing is installed on this machine.
# The name "kernel" stands for the suite's cloud kernel.
unpack_debian() {
  local suite=$1 arch=$2 dir=$3 apt mirror deb name
  shift 3
  apt=$(mktemp -d)
  mirror=$(apt-get indextargets --format '$(REPO_URI)' | grep -v security | sort -u | head -1)
  mkdir -p "$apt"/{lists/partial,cache/archives/partial,none,debs} "$dir"/{usr/{bin,sbin,lib,lib64},etc}
  echo "deb [arch=$arch signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$apt/sources.list"
  local options=(
    -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts="$apt/none"
    -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt/cache" -o Dir::State::status=/dev/null
    -o APT::Architecture="$arch" -o APT::Architectures::="$arch" -o APT::Sandbox::User=root
    -o Acquire::Languages=none -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false
  )
  apt-get "${options[@]}" -qq update
  local packages=()
  for name in "$@"; do
    if [[ $name == kernel ]]; then
      name=$(apt-cache "${options[@]}" depends "linux-image-cloud-$arch" | awk '/Depends/ { print $2 }')
    fi
    packages+=("$name")
  done
  (cd "$apt/debs" && apt-get "${options[@]}" -qq download "${packages[@]}")
  for name in bin sbin lib lib64; do ln -sfn "usr/$name" "$dir/$name"; done
  for deb in "$apt"/debs/*.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar x -C "$dir" --keep-directory-symlink --exclude={doc,info,gconv,lib/modules}
  done
  rm -rf "$apt"
}
