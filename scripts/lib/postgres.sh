# shellcheck shell=bash
# Private PostgreSQL installations with txtable in them, and throw-away servers.  Nothing is
# installed into the system's PostgreSQL, and no existing cluster is touched.

# shellcheck source=scripts/lib/system.sh
. "$(dirname "${BASH_SOURCE[0]}")/system.sh"

# The caller's connection settings must not lead a script to a real server.
unset PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGSERVICE PGOPTIONS PGDATA PGTZ PGDATESTYLE

# Sets $debian_version: the newest supported server that is installed, or else Debian's default.
find_debian_version() {
	for debian_version in 18 17 16 15; do
		if [ -x "/usr/lib/postgresql/$debian_version/bin/postgres" ]; then return; fi
	done
	command -v apt-get >/dev/null || die "set PG_CONFIG to the pg_config of PostgreSQL 15 to 18"
	refresh_package_lists
	debian_version=$(apt-cache depends postgresql | sed -n 's/.*: postgresql-\(1[5-8]\)$/\1/p')
	[ -n "$debian_version" ] || die "this system's PostgreSQL is not one of 15 to 18; try PG=18"
}

# Debian would create and start a cluster along with the server's package.
need_debian_postgres() {
	local settings=/etc/postgresql-common/createcluster.d/txtable.conf status=0
	if ! is_installed "postgresql-$1"; then
		need_packages postgresql-common
		echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$settings"
		(need_packages "postgresql-$1") || status=$?
		as_root rm -f "$settings"
		[ "$status" = 0 ] || exit "$status"
	fi
	need_packages "postgresql-server-dev-$1"
}

# Unpacks the upstream sources of Debian's PostgreSQL, and sets $postgres_source.  apt runs on lists
# of its own, as most machines have no source repositories configured.
fetch_postgres_source() {
	find_debian_version
	postgres_source=$cache/source-$debian_version
	[ ! -d "$postgres_source" ] || return 0
	local work=$scratch/source package=postgresql-$debian_version version
	local apt=(apt-get -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
		-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
	need_packages bzip2
	refresh_package_lists
	say "fetching the source of PostgreSQL $debian_version"
	mkdir -p "$work/lists/partial" "$work/tree"
	# shellcheck disable=SC2016
	apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
		'Origin: Debian' 'Identifier: Packages' | sort -u >"$work/sources.list"
	quietly "${apt[@]}" update
	# A mirror may list a security update before it has the source.
	for version in $(apt-cache "${apt[@]:1}" madison "$package" | awk '/Sources$/ { print $3 }'); do
		env -C "$work" "${apt[@]}" source --download-only "$package=$version" >"$work/log" 2>&1 && break
	done
	compgen -G "$work/*.orig.tar.bz2" >/dev/null ||
		die "$(cat "$work/log" 2>/dev/null)"$'\n'"could not fetch the source of $package"
	tar -C "$work/tree" --no-same-owner --strip-components=1 -xf "$work"/*.orig.tar.bz2
	mv "$work/tree" "$postgres_source"
}

build_postgres_with_assertions() {
	local prefix=$1 work=$scratch/postgres-build directory
	fetch_postgres_source
	need_packages bison flex libicu-dev libreadline-dev zlib1g-dev pkg-config
	say "building PostgreSQL with assertions, which takes a few minutes once"
	mkdir "$work"
	(cd "$work" && quietly "$postgres_source/configure" --prefix="$prefix" --enable-cassert \
		--enable-debug --with-icu CFLAGS=-O1)
	for directory in . contrib; do quietly make -C "$work/$directory" -j "$(nproc)" install; done
}

# conda-forge's PGXS expects conda's compiler and C library.
install_conda_postgres() {
	conda_install "$1" "postgresql=$2"
	sed -i -e 's/^CC = .*/CC = gcc/' -e 's/-W\(no-\)\?missing-variable-declarations//' \
		"$1/lib/pgxs/src/Makefile.global"
	[ -f "$1/include/xlocale.h" ] || echo '#include <locale.h>' >"$1/include/xlocale.h"
}

# lock_cached DIRECTORY: keeps other runs from it until this shell exits.
lock_cached() {
	local lock
	exec {lock}>"$1.lock"
	flock -n "$lock" || { say "waiting for another run that uses $1" && flock "$lock"; }
}

# fill_cached DIRECTORY COMMAND [ARGUMENT...]: runs COMMAND DIRECTORY ARGUMENT... unless an earlier
# run got through it.  The caller holds the lock.
fill_cached() {
	[ ! -f "$1/complete" ] || return 0
	"$2" "$1" "${@:3}"
	touch "$1/complete"
}

# find_postgres [MAJOR|MAJOR.MINOR|assert]: sets $pg_config, installing the server if need be.
find_postgres() {
	local wanted=${1:-} prefix=$cache/postgres-${1:-}
	need_packages gcc make libc6-dev libzstd-dev
	case $wanted in
	'' | 1[5-8] | 1[5-8].[0-9] | 1[5-8].[0-9][0-9] | assert) ;;
	*) die "PG must be 15, 16, 17, 18, a minor release such as 17.2, or assert, not \"$wanted\"" ;;
	esac
	if [ -z "$wanted" ] && [ -n "${PG_CONFIG:-}" ]; then
		pg_config=$(command -v "$PG_CONFIG") || die "PG_CONFIG: $PG_CONFIG was not found"
		return
	fi
	find_debian_version
	wanted=${wanted:-$debian_version}
	if [ "$wanted" = "$debian_version" ] || [ -x "/usr/lib/postgresql/$wanted/bin/postgres" ]; then
		need_debian_postgres "$wanted"
		pg_config=/usr/lib/postgresql/$wanted/bin/pg_config
		return
	fi
	pg_config=$prefix/bin/pg_config
	if [ "$wanted" = assert ]; then
		# Each run installs into a copy of this one, so only its making needs the lock.
		[ ! -f "$prefix/complete" ] || return 0
		(
			lock_cached "$prefix"
			fill_cached "$prefix" build_postgres_with_assertions
		)
	elif [[ " ${locked_prefixes:-} " != *" $prefix "* ]]; then
		lock_cached "$prefix"
		locked_prefixes+=" $prefix"
		fill_cached "$prefix" install_conda_postgres "$wanted"
	fi
}

postgres_version() { "$pg_config" --version | cut -d ' ' -f 2; }

is_conda_postgres() { [ -d "${pg_config%/bin/*}/conda-meta" ]; }

# Builds a copy of the sources in $build, so that versions and the checkout's own objects never mix.
build_txtable() {
	local flags=${COPT:-} version
	if [ -n "${SANITIZE:-}" ]; then
		flags+=" -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
	fi
	version=$(postgres_version)
	build=$root/build/$version-$({ "$pg_config" && echo "$flags"; } | cksum | cut -d ' ' -f 1)
	say "building txtable for PostgreSQL $version"
	mkdir -p "$build"
	find "$build" -type f ! -name '*.o' ! -name '*.d' -delete
	copy_project "$build"
	quietly make -C "$build" -s -j "$(nproc)" PG_CONFIG="$pg_config" COPT="$flags"
}

# copy_installation [DIRECTORY]: sets $bindir to that of a copy of the installation, and $destdir to
# where its root is.  PostgreSQL finds its files relative to its programs, except conda-forge's,
# which is used in place.
# shellcheck disable=SC2120
copy_installation() {
	local option directory
	destdir=
	if ! is_conda_postgres; then
		destdir=${1:-$(mktemp -d "$scratch/install.XXXXXX")}
		install -d -m 755 "$destdir"
		for option in --bindir --pkglibdir --sharedir; do
			directory=$("$pg_config" "$option")
			mkdir -p "$destdir$directory"
			tar -C "$directory" --exclude=bitcode --exclude='txtable*' --mode=a+rX -ch . |
				tar -C "$destdir$directory" --no-same-owner -x
		done
	fi
	bindir=$destdir$("$pg_config" --bindir)
}

# The sanitizers' run-time library must be loaded before the server's own code.
load_sanitizers() {
	[ -n "$destdir" ] || die "SANITIZE does not work with conda-forge's PostgreSQL"
	mv "$bindir/postgres" "$bindir/postgres.real"
	cat >"$bindir/postgres" <<-END
		#!/bin/sh
		export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:detect_stack_use_after_return=0
		export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
		export LD_PRELOAD="$(gcc -print-file-name=libasan.so) \${LD_PRELOAD:-}"
		exec "$bindir/postgres.real" "\$@"
	END
	chmod 755 "$bindir/postgres"
}

# install_txtable [VERSION]: sets $bindir to that of a private installation which has txtable.
install_txtable() {
	find_postgres "${1:-}"
	build_txtable
	copy_installation
	quietly make -C "$build" -s install PG_CONFIG="$pg_config" DESTDIR="$destdir"
	if [ -n "${SANITIZE:-}" ]; then load_sanitizers; fi
}

# start_server NAME [SETTING...]: starts one in $scratch/NAME, and points the environment at it.
# Only its owner and root can reach its socket.  $kept_data names a data directory that outlives it.
start_server() {
	local home=$scratch/$1 data=${kept_data:-$scratch/$1/data}
	shift
	mkdir -m 700 "$home"
	give_to_server_user "$home"
	[ -d "$data" ] || quietly as_server_user "$bindir/initdb" --no-sync --auth=trust \
		--username=postgres --encoding=UTF8 --locale=C.UTF-8 "$data"
	as_server_user sed -i "/^shared_preload_libraries/,\$d" "$data/postgresql.conf"
	printf '%s\n' "shared_preload_libraries = 'txtable'" "listen_addresses = ''" \
		"unix_socket_directories = '$home'" "port = 5432" "max_worker_processes = 16" "$@" \
		>>"$data/postgresql.conf"
	# Kept data may have a long load to recover from.
	as_server_user "$bindir/pg_ctl" start --silent --timeout=900 -D "$data" -l "$home/log" </dev/null ||
		die "$(cat "$home/log")"
	export PATH=$bindir:$PATH PGHOST=$home PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}
