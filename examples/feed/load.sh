#!/bin/sh
# Applies one day's changes to the table `orders`, and makes the table on the first day.
exec skep load orders "$1" --load-id "$(basename "$1")" \
  --rename customer=user_id --derive 'dt=to_date(ordered)' --ignore-columns op --add-columns \
  --upsert --keep-latest changed --delete-when "op = 'D'" \
  --partition-by dt --bucket-by user_id --sort-by user_id --buckets 4 --primary-key id
