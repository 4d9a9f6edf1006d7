-- NULL is the least value.
SELECT name FROM users ORDER BY name;
--> NULL
--> Ada
--> Bo
--> Chloé
--> Eve
SELECT name FROM users ORDER BY name DESC;
--> Eve
--> Chloé
--> Bo
--> Ada
--> NULL
SELECT country, id AS n FROM users ORDER BY 1 NULLS LAST, n DESC LIMIT 1, 3;
--> se | 2
--> uk | 4
--> uk | 1
SELECT DISTINCT country FROM users ORDER BY country;
--> NULL
--> fr
--> se
--> uk

SELECT user_id, order_id FROM orders DISTRIBUTE BY user_id SORT BY user_id, order_id DESC;
--> NULL | 15
--> 1 | 11
--> 1 | 10
--> 2 | 12
--> 3 | 13
--> 9 | 14
SELECT order_id FROM orders DISTRIBUTE BY rand();
--> 15
--> 14
--> 13
--> 12
--> 11
--> 10
SELECT amount FROM orders SORT BY amount DESC LIMIT 2;
--> 100.10
--> 19.99
SELECT rate FROM orders CLUSTER BY rate;
--> NULL
--> -2.5
--> 0.0
--> 0.5
--> 1.25
--> 3.0

SELECT id FROM users TABLESAMPLE (BUCKET 2 OUT OF 4);
--> 1
--> 5
SELECT s.id FROM users TABLESAMPLE (BUCKET 1 OUT OF 2 ON id) s;
--> 4
--> 2
SELECT id FROM users TABLESAMPLE (BUCKET 2 OUT OF 8 ON id);
--> 1
SELECT order_id FROM orders TABLESAMPLE (BUCKET 1 OUT OF 3 ON tags);
--> 12
--> 13
SELECT order_id FROM orders TABLESAMPLE (BUCKET 1 OUT OF 1 ON rand());
--> 10
--> 11
--> 12
--> 13
--> 14
--> 15

SELECT id, regexp_extract(INPUT__FILE__NAME, 'users/(.*)', 1) FROM users;
--> 4 | 000000_0
--> 2 | 000002_0
--> 1 | 000001_0
--> 5 | 000001_0
--> 3 | 000003_0
SELECT * FROM orders WHERE dt = '2024-03-02';
--> 12 | 2 | 100.10 | 0.0 |  | 2024-03-02 00:00:00 | 2024-03-02
--> 13 | 3 | NULL | -2.5 | NULL | NULL | 2024-03-02
FROM users u SELECT u.id, u.id, u.* WHERE id = 2;
--> 2 | 2 | 2 | Bo | se | 2024-02-29

SELECT order_id, tag FROM orders LATERAL VIEW explode(split(tags, ',')) t AS tag;
--> 10 | a
--> 10 | b
--> 11 | b
--> 12 |
--> 14 | c
--> 14 | a
--> 14 | c
--> 15 | a
SELECT order_id, t.tag FROM orders LATERAL VIEW OUTER explode(split(tags, ',')) t AS tag WHERE dt = '2024-03-02';
--> 12 |
--> 13 | NULL
SELECT id, k, v, p, x FROM users LATERAL VIEW explode(map('n', name)) m AS k, v LATERAL VIEW posexplode(array(7, 8)) a AS p, x WHERE id = 1;
--> 1 | n | Ada | 0 | 7
--> 1 | n | Ada | 1 | 8
SELECT j.* FROM users LATERAL VIEW json_tuple(concat('{"a.b": ', id, '}'), 'a.b', 'c') j AS a, c WHERE id < 3;
--> 2 | NULL
--> 1 | NULL
SELECT explode(array(1, NULL, 3)) AS n;
--> 1
--> NULL
--> 3
SELECT inline(array(struct(1, 'a'), struct(2, 'b'))) AS (n, letter);
--> 1 | a
--> 2 | b
SELECT stack(2, 1, 'a', 2, 'b');
--> 1 | a
--> 2 | b
SELECT tag, count(*) FROM orders LATERAL VIEW explode(split(tags, ',')) t AS tag GROUP BY tag;
-->  | 1
--> a | 3
--> b | 2
--> c | 2

SELECT id FROM users WHERE id < 3 UNION ALL SELECT user_id AS id FROM orders WHERE order_id < 12;
--> 1
--> 1
--> 2
--> 1
SELECT user_id AS id FROM orders UNION SELECT id FROM users ORDER BY id;
--> NULL
--> 1
--> 2
--> 3
--> 4
--> 5
--> 9
WITH big AS (SELECT * FROM orders WHERE amount > 6), named AS (SELECT order_id, dt FROM big) SELECT * FROM named;
--> 10 | 2024-03-01
--> 12 | 2024-03-02
--> 15 | 2024-03-03
