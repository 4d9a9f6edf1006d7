SELECT id, date_add(joined, 1), date_sub(joined, 31), datediff('2024-03-25', joined), add_months(joined, 1), last_day(joined) FROM users;
--> 4 | NULL | NULL | NULL | NULL | NULL
--> 2 | 2024-03-01 | 2024-01-29 | 25 | 2024-03-31 | 2024-02-29
--> 1 | 2024-02-01 | 2023-12-31 | 54 | 2024-02-29 | 2024-01-31
--> 5 | 2024-03-26 | 2024-02-23 | 0 | 2024-04-25 | 2024-03-31
--> 3 | 2024-01-01 | 2023-11-30 | 85 | 2024-01-31 | 2023-12-31
SELECT to_date('2024-03-25 14:30:00'), to_date('nonsense'), date_add('2024-02-28 23:00:00', 2), datediff('2024-03-01 00:00:01', '2024-02-28 23:59:59');
--> 2024-03-25 | NULL | 2024-03-01 | 2
SELECT order_id, to_date(placed), year(placed), month(dt), day(dt), hour(placed), minute(placed), second(placed) FROM orders;
--> 10 | 2024-03-01 | 2024 | 3 | 1 | 8 | 30 | 0
--> 11 | 2024-03-01 | 2024 | 3 | 1 | 23 | 59 | 59
--> 12 | 2024-03-02 | 2024 | 3 | 2 | 0 | 0 | 0
--> 13 | NULL | NULL | 3 | 2 | NULL | NULL | NULL
--> 14 | 2024-03-03 | 2024 | 3 | 3 | 12 | 0 | 1
--> 15 | 2024-03-03 | 2024 | 3 | 3 | 13 | 15 | 0
SELECT quarter('2024-03-25'), weekofyear('2024-12-30'), dayofweek('2024-03-24'), extract(month FROM DATE '2024-03-25'), hour('2024-03-25 14:30:00');
--> 1 | 1 | 1 | 3 | 14
SELECT trunc('2024-03-25', 'MM'), trunc('2024-03-25', 'YEAR'), next_day('2024-03-25', 'MON'), add_months('2024-03-30', -1), months_between('2024-03-25 12:00:00', '2024-01-31');
--> 2024-03-01 | 2024-01-01 | 2024-04-01 | 2024-02-29 | 1.82258065

-- Java's patterns.
SELECT date_format(placed, 'yyyy/MM/dd HH:mm:ss.SSS'), date_format(dt, 'yyyyMMdd'), date_format(placed, 'h a') FROM orders;
--> 2024/03/01 08:30:00.000 | 20240301 | 8 AM
--> 2024/03/01 23:59:59.250 | 20240301 | 11 PM
--> 2024/03/02 00:00:00.000 | 20240302 | 12 AM
--> NULL | 20240302 | NULL
--> 2024/03/03 12:00:01.000 | 20240303 | 12 PM
--> 2024/03/03 13:15:00.000 | 20240303 | 1 PM
SELECT date_format('2024-12-30', 'yy-M-d EEE EEEE MMM MMMM D u w YYYY'), date_format('2024-03-25 14:30:00', "yyyy'T'HH 'o''clock'");
--> 24-12-30 Mon Monday Dec December 365 1 1 2025 | 2024T14 o'clock
SELECT unix_timestamp('2024-03-25 14:30:00'), unix_timestamp('20240325', 'yyyyMMdd'), unix_timestamp('2024-03-25'), unix_timestamp('2024-03-25 14:30:00.5'), unix_timestamp('2024-03-25 x', 'yyyy-MM-dd');
--> 1711377000 | 1711324800 | NULL | 1711377000 | 1711324800
SELECT unix_timestamp('25/Mar/2024:14:30:00 +0800', 'dd/MMM/yyyy:HH:mm:ss Z'), unix_timestamp('3/25/24 2:30 PM', 'M/d/yy h:mm a'), unix_timestamp(DATE '2024-03-25');
--> 1711348200 | 1711377000 | 1711324800
SELECT from_unixtime(0), from_unixtime(1711377000, 'yyyy-MM-dd HH'), from_unixtime(-1), from_unixtime(unix_timestamp(placed) + 1) FROM orders WHERE order_id = 11;
--> 1970-01-01 00:00:00 | 2024-03-25 14 | 1969-12-31 23:59:59 | 2024-03-02 00:00:00
SELECT from_utc_timestamp('2024-07-01 12:00:00', 'Europe/Paris'), to_utc_timestamp('2024-01-01 12:00:00', 'America/New_York'), from_utc_timestamp('2024-07-01 12:00:00', 'GMT+8');
--> 2024-07-01 14:00:00 | 2024-01-01 17:00:00 | 2024-07-01 20:00:00

SELECT joined + INTERVAL '1' MONTH, joined - INTERVAL '1' YEAR, joined + INTERVAL '2' DAY FROM users WHERE id <= 2;
--> 2024-03-29 | 2023-02-28 | 2024-03-02 00:00:00
--> 2024-02-29 | 2023-01-31 | 2024-02-02 00:00:00
SELECT order_id FROM orders WHERE placed > TIMESTAMP '2024-03-03 14:00:00' - INTERVAL '1' HOUR;
--> 15
SELECT current_date = to_date(current_timestamp), datediff(current_date, '2024-01-01') > 0;
--> true | true
SELECT hour('14:30:05'), minute('14:30:05'), hour('2024-03-25'), year('20240325'), to_date('2024-03-25T14:30:00'), datediff('20240325', '2024-03-01');
--> 14 | 30 | NULL | NULL | 2024-03-25 | NULL
