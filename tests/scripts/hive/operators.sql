-- Division and remainder.
SELECT 7 / 2, -7 / 2, 7 DIV 2, 7 % 3, -7 % 3, 7.5 % 2, 1 / 0, 1 % 0, 1.0 / 0;
--> 3.5 | -3.5 | 3 | 1 | -1 | 1.5 | NULL | NULL | NULL
SELECT order_id, order_id / 4, 10 / rate, amount / 3, order_id % (user_id - 1) FROM orders ORDER BY order_id;
--> 10 | 2.5 | 20.0 | 6.663333 | NULL
--> 11 | 2.75 | 8.0 | 1.666667 | NULL
--> 12 | 3.0 | NULL | 33.366667 | 0
--> 13 | 3.25 | -4.0 | NULL | 1
--> 14 | 3.5 | NULL | 0.016667 | 6
--> 15 | 3.75 | 3.3333333333333335 | 2.416667 | NULL

-- Integers wrap, and a literal has the first type that holds it.
SELECT 2147483647 + 1, 2147483648 + 1, 127Y + 1Y, 5S * 2, 9223372036854775807L + 1, -2147483648 - 1;
--> -2147483648 | 2147483649 | -128 | 10 | -9223372036854775808 | -2147483649
SELECT 0.1 + 0.2, 0.1D + 0.2D, 1e3, 1.50, 1.5BD * 2, 1 / 3.0, 12345678901234567890 + 1;
--> 0.3 | 0.30000000000000004 | 1000.0 | 1.5 | 3 | 0.333333 | 12345678901234567891

-- Decimals keep their digits and round half up.
SELECT amount + 1, amount * amount, amount * 0.5, amount - order_id, -amount, amount * rate FROM orders WHERE order_id = 10;
--> 20.99 | 399.6001 | 9.995 | 9.99 | -19.99 | 9.995
SELECT cast(amount AS decimal(38,20)) / 3, cast(amount AS decimal(38,20)) * cast(rate AS decimal(38,20)), amount % 7, 99999999999999999999999999999999999999BD + user_id FROM orders WHERE order_id = 10;
--> 6.66333333333333333333 | 9.995000 | 5.99 | NULL

-- Text turns into a double beside a number.
SELECT '1' + 1, '1.5' * 2, 'x' + 1, '01' = 1, '01' = '1', '10' < '9', '10' < 9, 1 = 1.0;
--> 2.0 | 3.0 | NULL | true | false | true | false | true
SELECT order_id FROM orders WHERE order_id = '11' OR order_id > '14.5' OR amount = 100.1;
--> 11
--> 12
--> 15
SELECT id FROM users WHERE joined > '2024-02-01' AND joined <> DATE '2024-03-25';
--> 2
SELECT order_id FROM orders WHERE placed >= '2024-03-03 12:00:01' AND dt = DATE '2024-03-03';
--> 14
--> 15
SELECT id FROM users WHERE country = 'uk ';
--> 4
--> 1

-- NULL.
SELECT NULL = NULL, NULL <=> NULL, 1 <=> NULL, NULL + 1, 1 = NULL AND false, 1 = NULL OR true, 1 IN (2, NULL), 1 NOT IN (2, 3);
--> NULL | true | false | NULL | false | true | NULL | true
SELECT id FROM users WHERE id BETWEEN 2 AND 4 AND name IS NOT NULL AND NOT id == 3;
--> 2
SELECT order_id FROM orders WHERE (user_id, dt) IN ((1, '2024-03-01'), (3, '2024-03-01'));
--> 10
--> 11

SELECT 6 & 3, 6 | 3, 6 ^ 3, ~5, 2 + 3 * 4, -2 * -3, 'a' || 'b' || 1;
--> 2 | 7 | 5 | -6 | 14 | 6 | ab1
SELECT 'abc' LIKE 'a_c', 'abc' LIKE 'A%', 'a_c' LIKE 'a\_c', 'abc' LIKE 'a\_c', 'abc' RLIKE 'b', 'abc' NOT REGEXP '^b';
--> true | false | true | false | true | true
SELECT id, CASE country WHEN 'uk' THEN 1 WHEN 'se' THEN 2.5 END, CASE WHEN id > 3 THEN 'big' ELSE 'small' END FROM users;
--> 4 | 1.0 | big
--> 2 | 2.5 | small
--> 1 | 1.0 | small
--> 5 | NULL | big
--> 3 | NULL | small

-- Quotes and variables.
SELECT "double", 'it\'s', "a" 'b', length('\t\001\u00e9'), `name` FROM `users` WHERE `ID` = 1;
--> double | it's | ab | 3 | Ada
SET hivevar:day=2024-03-02;
SELECT order_id, '${day}' FROM orders WHERE dt = '${hivevar:day}';
--> 12 | 2024-03-02
--> 13 | 2024-03-02
SELECT order_id, rate * -1 = 0, rate * -1 < 0, rate IN (0, 3), user_id IN ('1', '3'), dt IN ('2024-03-01', NULL) FROM orders;
--> 10 | false | true | false | true | true
--> 11 | false | true | false | true | true
--> 12 | true | false | true | false | NULL
--> 13 | false | false | false | true | NULL
--> 14 | NULL | NULL | NULL | false | NULL
--> 15 | false | true | true | NULL | NULL
SELECT tags LIKE '', tags LIKE 'a%', tags NOT LIKE '_', order_id LIKE '1_', tags > 'a', amount BETWEEN 5 AND '20', amount = 5, placed = dt FROM orders;
--> false | true | true | true | true | true | false | false
--> false | false | false | true | true | true | true | false
--> true | false | true | true | false | false | false | true
--> NULL | NULL | NULL | true | NULL | NULL | NULL | NULL
--> false | false | true | true | true | false | false | false
--> false | true | false | true | false | true | false | false
