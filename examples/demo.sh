#!/bin/sh
# skep's main job, in a temporary directory: create, load, check, join, then damage and repair.
# It builds skep from this checkout, unless SKEP names one on the PATH or by its full path.
set -eu

cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SKEP_WAREHOUSE="$work/warehouse"

[ -n "${SKEP:-}" ] || cargo build --locked
skep() {
    printf '\n$ skep %s\n' "$*"
    if [ -n "${SKEP:-}" ]; then
        command "$SKEP" "$@"
    else
        cargo run --quiet --locked -- "$@"
    fi
}
step() { printf '\n== %s\n' "$1"; }

join='SELECT u.city, count(*) AS orders, sum(o.amount) AS total
  FROM orders o JOIN users u ON o.user_id = u.user_id GROUP BY u.city ORDER BY u.city'

step 'Create a table from its DDL and another from its input, and load both'
skep sql -e 'CREATE TABLE orders (order_id BIGINT PRIMARY KEY, user_id BIGINT, amount DECIMAL(10,2))
  PARTITIONED BY (dt STRING) CLUSTERED BY (user_id) SORTED BY (user_id) INTO 4 BUCKETS'
skep load orders orders.csv
skep load users users.csv --bucket-by user_id --sort-by user_id --buckets 2 --primary-key user_id

step 'Read every row to prove placement, order and keys'
skep check --full

step 'Join bucket by bucket, with no shuffle'
skep sql -e "EXPLAIN $join"
skep sql -e "$join"

step 'Two bucket files swap names. Hive and Trino would now lose rows in silence'
users=$SKEP_WAREHOUSE/users
mv "$users/000000_0" "$work/swap"
mv "$users/000001_0" "$users/000000_0"
mv "$work/swap" "$users/000001_0"
status=0
skep check || status=$?
echo "exit status $status"
[ "$status" -eq 1 ]

step 'The join takes the plain way, says why, and gives the same answer'
skep sql -e "EXPLAIN $join"
skep sql -e "$join"

step 'Repair puts every row back in its bucket'
skep repair users --accept
skep check
