#!/bin/sh
# skep's main job, in a temporary directory: create, load, check, join, then damage and repair.
# It builds skep from this checkout, unless SKEP names a binary: SKEP=skep sh demo.sh
set -eu

manifest=$(cd "$(dirname "$0")/.." && pwd)/Cargo.toml
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SKEP_WAREHOUSE="$work/warehouse"

[ -n "${SKEP:-}" ] || cargo build --locked --manifest-path "$manifest"
skep() {
    printf '\n$ skep %s\n' "$*"
    if [ -n "${SKEP:-}" ]; then
        command "$SKEP" "$@"
    else
        cargo run --quiet --locked --manifest-path "$manifest" -- "$@"
    fi
}
step() { printf '\n== %s\n' "$1"; }

cat > "$work/users.csv" <<'CSV'
user_id,name,city
1,Ada,Oslo
2,Bo,Lima
3,Cy,Oslo
4,Di,Pune
5,Eli,Lima
6,Fay,Pune
CSV
cat > "$work/orders.csv" <<'CSV'
order_id,user_id,amount,dt
101,3,12.50,2024-01-01
102,1,7.00,2024-01-01
103,6,30.25,2024-01-01
104,2,4.75,2024-01-01
105,1,19.00,2024-01-02
106,5,8.25,2024-01-02
107,4,15.00,2024-01-02
108,3,1.50,2024-01-02
CSV
join='SELECT u.city, count(*) AS orders, sum(o.amount) AS total
  FROM orders o JOIN users u ON o.user_id = u.user_id GROUP BY u.city ORDER BY u.city'

step 'Create a table from its DDL and another from its input, and load both'
skep sql -e 'CREATE TABLE orders (order_id BIGINT PRIMARY KEY, user_id BIGINT, amount DECIMAL(10,2))
  PARTITIONED BY (dt STRING) CLUSTERED BY (user_id) SORTED BY (user_id) INTO 4 BUCKETS'
skep load orders "$work/orders.csv"
skep load users "$work/users.csv" --bucket-by user_id --sort-by user_id --buckets 2 --primary-key user_id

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
