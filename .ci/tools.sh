# shellcheck shell=bash disable=SC2154
# Installs tools into $cache when they are absent, and puts them on the PATH.

# quietly runs a command, and shows its output only if it fails.
quietly() {
	"$@" >"$scratch/output" 2>&1 || {
		echo "failed: $*"
		tail -n 40 "$scratch/output"
		return 1
	} >&2
}

# go_tool PACKAGE VERSION
go_tool() {
	local name=${1##*/} dir
	dir=$cache/$name-$2
	if [ ! -x "$dir/$name" ]; then
		echo "installing $name $2"
		quietly env GOBIN="$dir" go install "$1@$2"
	fi
	PATH=$dir:$PATH
}

# conda_tool NAME PACKAGE...
conda_tool() {
	local dir=$cache/$1
	shift
	if [ "$(cat "$dir/installed" 2>/dev/null)" != "$*" ]; then
		if ! command -v micromamba >/dev/null; then
			echo "micromamba is needed to install $*" >&2
			return 1
		fi
		echo "installing $*"
		rm -rf "$dir"
		quietly micromamba create --yes --prefix "$dir" --override-channels --channel conda-forge "$@"
		echo "$*" >"$dir/installed"
	fi
	PATH=$dir/bin:$PATH
}

# need_rust keeps the machine's own Rust if that can build guests.
need_rust() {
	local target=wasm32-unknown-unknown
	if [ ! -d "$(rustc --print target-libdir --target $target 2>/dev/null)" ]; then
		conda_tool rust rust=1.96.0 rust-std-$target=1.96.0
	fi
}

# debian_package NAME
debian_package() {
	local root=()
	[ "$(id -u)" -eq 0 ] || root=(sudo --non-interactive)
	echo "installing $1"
	quietly "${root[@]}" apt-get update
	quietly "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$1"
}
