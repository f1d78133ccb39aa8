# shellcheck shell=bash
# What every script needs from the machine: packages, a cache, a scratch directory and a user who
# may run a server.

set -euo pipefail
umask 022
unset MAKEFLAGS MAKELEVEL MFLAGS

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() { printf '==> %s\n' "$*" >&2; }

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Shows a command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) || die "$output"$'\n'"failed: $*"
}

as_root() {
	if [ "$EUID" = 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "root or sudo is needed for: $*"
	fi
}

# PostgreSQL refuses to run as root.
as_server_user() {
	if [ "$EUID" = 0 ]; then
		(cd "$scratch" && exec setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups \
			env HOME="$scratch" USER=nobody LOGNAME=nobody "$@")
	else
		(cd "$scratch" && exec "$@")
	fi
}

give_to_server_user() {
	if [ "$EUID" = 0 ]; then chown -R "nobody:$(id -g nobody)" "$@"; fi
}

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

# apt does not wait for all of its locks, so runs that go on side by side take turns by flock.
refresh_package_lists() {
	[ -z "${package_lists_fresh:-}" ] || return 0
	# One unreachable repository should not stop us from using the others.
	as_root flock /var/lib/apt apt-get update -qq >/dev/null 2>&1 ||
		say "some package lists could not be refreshed"
	package_lists_fresh=1
}

# Installs only what is missing, since upgrading a server's package would restart its clusters.
need_packages() {
	local package missing=()
	if ! command -v apt-get >/dev/null; then
		say "not a Debian system; assuming that these are installed: $*"
		return
	fi
	for package in "$@"; do is_installed "$package" || missing+=("$package"); done
	[ ${#missing[@]} -gt 0 ] || return 0
	say "installing ${missing[*]}"
	as_root true
	refresh_package_lists
	quietly as_root flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive apt-get install -y -q \
		--no-upgrade --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# conda_install PREFIX PACKAGE
conda_install() {
	command -v micromamba >/dev/null || die "$2 comes from conda-forge: install micromamba first"
	say "installing $2 from conda-forge"
	rm -rf "$1"
	quietly micromamba create -y -q -p "$1" --override-channels -c conda-forge "$2"
}

# Sets $cache, which outlives the run, and $scratch, which does not.  Both lie outside the checkout,
# which the server's user may be unable to read.
make_directories() {
	cache=${TXTABLE_CACHE:-/var/tmp/txtable-cache-$EUID}
	mkdir -p "$cache"
	if [ -L "$cache" ] || [ ! -O "$cache" ]; then
		die "$cache is not a directory of yours; set TXTABLE_CACHE to another"
	fi
	scratch=$(mktemp -d "${TXTABLE_SCRATCH:-/tmp}/txtable.XXXXXX")
	chmod 755 "$scratch"
	trap remove_scratch EXIT
	trap 'exit 143' TERM HUP
}

# Also stops each server whose data directory is in it, including any that a test left behind.
remove_scratch() {
	local pid_file pid
	while IFS= read -r pid_file; do
		pid=$(head -n 1 "$pid_file")
		[ "/proc/$pid/cwd" -ef "${pid_file%/*}" ] || continue
		kill -QUIT "$pid" || continue
		timeout 20 tail -s 0.1 --pid="$pid" -f /dev/null || true
	done < <(find "$scratch" -name postmaster.pid)
	rm -rf "$scratch"
}

# Lists the project's files, ended by NULs, also in an archive that has no git directory.
project_files() {
	(cd "$root" && find . \( -path ./.git -o -path ./build -o -path ./results -o -path ./output_iso \
		-o -path ./tmp_check -o -name __pycache__ -o -name .mypy_cache \) -prune \
		-o -type f ! -name '*.o' ! -name '*.d' ! -name '*.so' -printf '%P\0' | sort -z)
}

# Keeps modification times, so that make rebuilds only what changed.
copy_project() {
	mkdir -p "$1"
	project_files | tar -C "$root" --format=posix --mode=a+rX --null -T - -c |
		tar -C "$1" --no-same-owner -x
}

project_version() { sed -n 's/^  "version": "\(.*\)",$/\1/p' "$root/META.json"; }
