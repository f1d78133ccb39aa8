# shellcheck shell=bash
# Release 1.0, built from git history, for the tests that open what it wrote.

# shellcheck source=scripts/lib/postgres.sh
. "$(dirname "${BASH_SOURCE[0]}")/postgres.sh"

release_commit=9720443af872faf7b28187e06ff5a13b4875c3fd

has_release() {
	[ -e "$root/.git" ] || return 1
	need_packages git
	git -C "$root" cat-file -e "$release_commit" 2>/dev/null
}

# Makes a server like $pg_config's, with the release in it, and a link "bin" to its programs.
build_release() {
	local home=$1 work=$scratch/release-source
	say "building txtable 1.0, once"
	rm -rf "$home"
	if is_conda_postgres; then
		install_conda_postgres "$home/root" "$(postgres_version)"
		pg_config=$home/root/bin/pg_config
	fi
	copy_installation "$home/root"
	mkdir "$work"
	git -C "$root" archive "$release_commit" | tar -C "$work" --no-same-owner -x
	quietly make -C "$work" -s -j "$(nproc)" install PG_CONFIG="$pg_config" DESTDIR="$destdir" COPT=
	ln -s "$bindir" "$home/bin"
}

# Sets $release_bindir, unless this tree has no history and NEED_HISTORY is not set.
install_release() {
	local server home
	if ! has_release; then
		[ -z "${NEED_HISTORY:-}" ] || die "git does not find release 1.0 ($release_commit) in $root"
		return
	fi
	server=$({ "$pg_config" && cat "$("$pg_config" --bindir)/postgres"; } | cksum | cut -d ' ' -f 1)
	home=$cache/release-1.0-$server
	(
		lock_cached "$home"
		fill_cached "$home" build_release
	)
	# shellcheck disable=SC2034
	release_bindir=$(readlink "$home/bin")
}
