# shellcheck shell=bash disable=SC2154
# Runs a throw-away PostgreSQL on a free loopback port.

pgdata=

postgres_bin() {
	local initdb
	initdb=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1)
	[ -n "$initdb" ] || initdb=$(command -v initdb) || return 1
	dirname "$initdb"
}

# as_owner runs one of PostgreSQL's programs, which refuse to run as root.
as_owner() {
	local program=$UNSTITCH_TEST_PGBIN/$1
	shift
	if [ "$(id -u)" -eq 0 ]; then
		(cd / && runuser -u nobody -- "$program" "$@")
	else
		"$program" "$@"
	fi
}

free_port() {
	python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

start_postgres() {
	[ -z "$pgdata" ] || return 0
	postgres_bin >/dev/null || debian_package postgresql
	UNSTITCH_TEST_PGBIN=$(postgres_bin)

	# Not under TMPDIR, which the server's user may be unable to enter.
	pgdata=$(mktemp -d /tmp/unstitch-postgres.XXXXXX)
	[ "$(id -u)" -ne 0 ] || chown nobody "$pgdata"
	local port
	port=$(free_port)
	quietly as_owner initdb --pgdata "$pgdata" --username postgres --auth trust --encoding UTF8 --no-locale --no-sync
	quietly as_owner pg_ctl start --wait --pgdata "$pgdata" --log "$pgdata/log" \
		--options "-p $port -k $pgdata -c listen_addresses=127.0.0.1 -c max_connections=300 -c fsync=off"

	export UNSTITCH_TEST_PGBIN UNSTITCH_TEST_POSTGRES="postgres://postgres@127.0.0.1:$port/postgres?sslmode=disable"
}

stop_postgres() {
	[ -n "$pgdata" ] || return 0
	as_owner pg_ctl stop --silent --mode immediate --pgdata "$pgdata" || true
	rm -rf "$pgdata"
}
