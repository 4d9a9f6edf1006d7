-- What Hive 2.3 cannot run without its cost-based optimizer, or at all.
SELECT id FROM users INTERSECT SELECT user_id FROM orders;
--> 1
--> 2
--> 3
SELECT user_id FROM orders EXCEPT SELECT id FROM users;
--> 9
--> NULL
SELECT order_id FROM orders WHERE amount > (SELECT avg(amount) FROM orders);
--> 12
SELECT id, (SELECT count(*) FROM orders o WHERE o.user_id = u.id) FROM users u WHERE id IN (1, 4);
--> 1 | 2
--> 4 | 0
SELECT id FROM users u LEFT ANTI JOIN orders o ON u.id = o.user_id;
--> 4
--> 5
SELECT * FROM (VALUES (1, 'a'), (2, 'b')) l (k, x) FULL JOIN (VALUES (2, 'c'), (3, 'd')) r (k, y) USING (k) ORDER BY k;
--> 1 | a | NULL
--> 2 | b | c
--> 3 | NULL | d
SELECT k, l.k FROM (SELECT 1 AS k) l RIGHT JOIN (SELECT 2 AS k) r USING (k);
--> 2 | NULL
SELECT * FROM users a JOIN users b ON a.id = b.id + 3 WHERE a.id = 5;
--> 5 | Eve | NULL | 2024-03-25 | 2 | Bo | se | 2024-02-29
SELECT count(*) FROM (SELECT * FROM users a JOIN users b ON a.id = b.id) both_sides;
--> 5

SELECT name FROM users WHERE id < 4 ORDER BY joined DESC;
--> Bo
--> Ada
--> Chloé
SELECT substr(dt, 10) AS day, count(*) FILTER (WHERE amount > 6) FROM orders GROUP BY day ORDER BY max(order_id) DESC LIMIT 2 OFFSET 1;
--> 2 | 1
--> 1 | 1
SELECT dt, sum(count(*)) OVER (ORDER BY dt) FROM orders GROUP BY 1;
--> 2024-03-01 | 2
--> 2024-03-02 | 4
--> 2024-03-03 | 6
SELECT country, grouping(country), count(*) FROM users WHERE id > 3 GROUP BY CUBE (country);
--> uk | 0 | 1
--> NULL | 0 | 1
--> NULL | 1 | 2
SELECT sum(user_id), sum(cast(user_id AS double)), avg(amount), sum(amount) FROM orders WHERE user_id = 1;
--> 2 | 2.0 | 12.495000 | 24.99
SELECT cast(user_id AS bigint), user_id, count(*) FROM orders WHERE user_id = 1 GROUP BY cast(user_id AS bigint), user_id;
--> 1 | 1 | 2
SELECT order_id, avg(amount) OVER (PARTITION BY dt), ntile(2) OVER (ORDER BY order_id) FROM orders WHERE order_id < 13;
--> 10 | 12.495000 | 1
--> 11 | 12.495000 | 1
--> 12 | 100.100000 | 2
SELECT id, explode(array(id, 0)) AS n FROM users WHERE id = 2;
--> 2 | 2
--> 2 | 0
SELECT NULL AS a UNION ALL SELECT 1 UNION ALL SELECT 2.5;
--> NULL
--> 1.0
--> 2.5
SELECT 1 DIV 0, NULL AND false, date_sub(NULL, 1), array(1)[-1], cast(' 7 ' AS int);
--> NULL | false | NULL | NULL | 7
SELECT count(*) FROM orders WHERE placed < '2024-03-01 23:59:59.250000001';
--> 2
SELECT count(*) FROM users WHERE id = 1.5 OR id = 4294967297 OR id IN ('2.0', 'x');
--> 1
SELECT count(DISTINCT r) FROM (SELECT rand() AS r FROM orders) t WHERE r = r;
--> 6
SELECT user_id FROM orders GROUP BY user_id HAVING count(*) IN (SELECT id FROM users WHERE id > 1);
--> 1
SELECT if(id > 1, array(id), cast(array() AS array<int>)), concat_ws('-', array(id, 0)) FROM users WHERE id < 3;
--> [] | 1-0
--> [2] | 2-0
SELECT order_id, lag(amount, 1, order_id) OVER (ORDER BY order_id) FROM orders WHERE order_id > 12;
--> 13 | 13.00
--> 14 | NULL
--> 15 | 0.05
SELECT sum(cast(amount AS decimal(38,35))), sum(cast(order_id * 60 AS decimal(38,35))) FROM orders;
--> 132.39 | NULL

-- A RANGE counts days between dates, and seconds between timestamps.
SELECT id, count(*) OVER (ORDER BY joined RANGE 29 PRECEDING) FROM users WHERE id <> 4;
--> 3 | 1
--> 1 | 1
--> 2 | 2
--> 5 | 2
SELECT order_id, count(*) OVER (ORDER BY placed DESC RANGE BETWEEN CURRENT ROW AND 1 FOLLOWING) FROM orders WHERE order_id < 13;
--> 12 | 2
--> 11 | 1
--> 10 | 1
SELECT id, count(*) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 18446744073709551615 FOLLOWING) FROM users WHERE id < 3;
--> 1 | 2
--> 2 | 1

-- Two lists for one value, with columns and NULLs among them.
SELECT order_id FROM orders WHERE user_id IN (order_id - 9, order_id - 10) AND user_id IN (1, 3);
--> 10
--> 11
--> 13
SELECT order_id FROM orders WHERE user_id IN (1, 2) AND user_id NOT IN (order_id - 10, 7);
--> 10
SELECT count(*) FROM orders WHERE user_id IN (1, 2) AND user_id NOT IN (1, NULL);
--> 0
SELECT user_id IN (1, 2) AND user_id IN (3, 4), user_id NOT IN (1) OR user_id NOT IN (2) FROM orders WHERE order_id > 13;
--> false | true
--> NULL | NULL
SELECT (user_id = 1 OR 2 = user_id) AND (user_id = 3 OR user_id = 4), NOT (user_id IN (1, 2)) AND user_id IN (1, 2)
FROM orders WHERE order_id > 13;
--> false | false
--> NULL | NULL
SELECT -rate IN (0, 5, 6, 7), -rate NOT IN (0, 5, 6, 7) FROM orders WHERE order_id = 12;
--> true | false

SELECT user_id ^ user_id, (user_id ^ 1) ^ user_id, ~user_id, (-9223372036854775807L - 1) DIV -1 FROM orders WHERE order_id > 13;
--> 0 | 1 | -10 | -9223372036854775808
--> NULL | NULL | NULL | -9223372036854775808
SELECT concat(name, '\\x') LIKE 'Bo\\x', concat(name, 'x') LIKE 'Bo\\x', concat(name, '%') LIKE 'Bo\\%', name LIKE 'B\\_' FROM users WHERE id = 2;
--> true | false | true | false
