-- A cast that fails is NULL.
SELECT cast('x' AS int), cast('' AS int), cast('12.9' AS int), cast('-5' AS tinyint), cast('300' AS tinyint), cast('1e3' AS int), cast('1e3' AS double), cast('inf' AS double);
--> NULL | NULL | 12 | -5 | NULL | NULL | 1000.0 | NULL
SELECT cast('1.005' AS decimal(5,2)), cast('1e2' AS decimal(5,1)), cast('1234' AS decimal(3,0)), cast('.5' AS decimal), cast('1,5' AS decimal(3,1));
--> 1.01 | 100 | NULL | 1 | NULL
SELECT cast('2024-3-5' AS date), cast('2024/03/05' AS date), cast('2024-03-05 10:00:00' AS date), cast('2024-03-05' AS timestamp), cast('noon' AS timestamp);
--> 2024-03-05 | NULL | 2024-03-05 | 2024-03-05 00:00:00 | NULL

-- Between numbers, as in Java.
SELECT cast(1.9 AS int), cast(-1.9D AS int), cast(300 AS tinyint), cast(1e20 AS int), cast(1e20 AS bigint), cast(4294967297 AS int), cast(1.005D AS decimal(4,2));
--> 1 | -1 | 44 | 2147483647 | 9223372036854775807 | 1 | 1.01
SELECT order_id, cast(amount AS int), cast(amount AS decimal(3,1)), cast(rate AS boolean), cast(rate AS int), cast(tags AS double) FROM orders;
--> 10 | 19 | 20.0 | true | 0 | NULL
--> 11 | 5 | 5.0 | true | 1 | NULL
--> 12 | 100 | NULL | false | 0 | NULL
--> 13 | NULL | NULL | true | -2 | NULL
--> 14 | 0 | 0.1 | NULL | NULL | NULL
--> 15 | 7 | 7.3 | true | 3 | NULL

-- To text.
SELECT order_id, cast(amount AS string), cast(rate AS string), cast(placed AS string) FROM orders;
--> 10 | 19.99 | 0.5 | 2024-03-01 08:30:00
--> 11 | 5 | 1.25 | 2024-03-01 23:59:59.25
--> 12 | 100.1 | 0.0 | 2024-03-02 00:00:00
--> 13 | NULL | -2.5 | NULL
--> 14 | 0.05 | NULL | 2024-03-03 12:00:01
--> 15 | 7.25 | 3.0 | 2024-03-03 13:15:00
SELECT cast(true AS string), cast(1e10 AS string), cast('héllo' AS varchar(2)), cast(12345 AS varchar(3)), length(cast('a' AS char(4))), cast(cast('b' AS binary) AS string);
--> TRUE | 1.0E10 | hé | 123 | 1 | b

-- Times.
SELECT cast(placed AS date), cast(placed AS bigint), cast(placed AS double) FROM orders WHERE order_id = 11;
--> 2024-03-01 | 1709337599 | 1.70933759925E9
SELECT cast(1500 AS timestamp), cast(1.5D AS timestamp), cast(DATE '2024-03-05' AS timestamp), TIMESTAMP '2024-03-05 01:02:03.123456789';
--> 1970-01-01 00:00:01.5 | 1970-01-01 00:00:01.5 | 2024-03-05 00:00:00 | 2024-03-05 01:02:03.123456789
SELECT int('7') + 1, double(2), string(3), cast(true AS int), cast(0 AS boolean), cast(NULL AS date);
--> 8 | 2.0 | 3 | 1 | false | NULL
