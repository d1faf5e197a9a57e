#!/usr/bin/env bash
# An MLflow server on its own PostgreSQL cluster, both kept in FOLDER. docs/mlflow.md has the settings.
set -euo pipefail

mkdir -p "${1:?usage: team-server.sh FOLDER}"
cd "$1"
bin=$(pg_config --bindir)
database_port=${DATABASE_PORT:-5433}

# PostgreSQL refuses to run as root.
as_owner() { if [ "$(id -u)" = 0 ]; then runuser -u postgres -- "$@"; else "$@"; fi; }

if [ ! -f database/cluster/PG_VERSION ]; then
  mkdir -p -m 700 database
  head -c 24 /dev/urandom | od -An -tx1 | tr -d ' \n' > database/password
  if [ "$(id -u)" = 0 ]; then chown -R postgres database; fi
  as_owner "$bin/initdb" -D database/cluster -U mlflow -E UTF8 -A scram-sha-256 --pwfile database/password > /dev/null
fi

as_owner "$bin/pg_ctl" start -s -w -D database/cluster -l database/log -o "-h 127.0.0.1 -p $database_port -k ''"
trap 'as_owner "$bin/pg_ctl" stop -s -w -D database/cluster -m fast' EXIT

PGPASSWORD=$(cat database/password) \
MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="" MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
  mlflow server --host "${BIND:-127.0.0.1}" --port "${PORT:-5000}" --workers "${WORKERS:-2}" \
  --backend-store-uri "postgresql+psycopg2://mlflow@127.0.0.1:$database_port/postgres" \
  --artifacts-destination "$PWD/artifacts"
