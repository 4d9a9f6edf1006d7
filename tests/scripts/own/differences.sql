-- Each of these is listed in docs/sql.md.
SELECT cast('false' AS boolean), cast('yes' AS boolean), cast('2024-02-30' AS date), unix_timestamp('2024-13-01 00:00:00');
--> false | true | NULL | NULL
SELECT cast('a' AS char(3)), concat('[', cast('a' AS char(3)), ']');
--> a | [a]
SELECT count(*) FROM users WHERE joined >= '2024-03-25 12:00:00';
--> 1
SELECT map(NULL, 1);
--! a key of map() is NULL
SELECT '${unset}';
--! ${unset} is not set
SELECT date_format('2024-03-25T14:30:00', 'HH'), stddev_samp(id) FROM users WHERE id = 1;
--> 14 | NULL
SELECT cast('2024-03-25 14:30' AS timestamp), cast('2024-03-25T14:30:00' AS timestamp);
--> 2024-03-25 14:30:00 | 2024-03-25 14:30:00
SELECT size(map('a', 1, 'a', 2)), map('a', 1, 'a', 2)['a'];
--> 2 | 2
