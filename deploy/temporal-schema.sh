#!/bin/sh
# Makes Temporal's two databases, or brings them up to date. It is safe to run again.
# The tool finds PostgreSQL by SQL_HOST, SQL_PORT, SQL_USER and SQL_PASSWORD.
set -eu

migrate() {
	database=$1
	for command in create "setup-schema --version 0.0" "update-schema --schema-name postgresql/v12/$2"; do
		# shellcheck disable=SC2086
		temporal-sql-tool --plugin postgres12 --database "$database" $command
	done
}

migrate temporal temporal
migrate temporal_visibility visibility
