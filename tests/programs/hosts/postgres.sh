#!/bin/sh
# Runs a PostgreSQL server under load in the working folder, prints a result that does not depend
# on timing, and removes the server's files. Usage: postgres.sh FOLDER_OF_ITS_PROGRAMS
set -e
export PATH="$1:$PATH" PGHOST="$PWD" PGUSER=me PGDATABASE=postgres
initdb --no-sync --auth trust --username me data >/dev/null
pg_ctl --wait --silent -D data -l data/log -o "-F -c listen_addresses= -k $PWD" start
trap 'pg_ctl --silent -D data stop; rm -r data' EXIT
pgbench --initialize --quiet 2>/dev/null
pgbench --client 4 --jobs 2 --transactions 150 2>/dev/null | grep 'actually processed'
psql -Atc checkpoint -c 'select count(*), sum(delta) = (select sum(bbalance) from pgbench_branches) from pgbench_history'
