-- Whole queries, as a nightly job has them.
SELECT u.country, count(DISTINCT o.user_id) AS buyers, round(sum(nvl(o.amount, 0)) / count(*), 2) AS mean
FROM orders o LEFT JOIN users u ON o.user_id = u.id
WHERE o.dt BETWEEN date_sub('2024-03-03', 2) AND '2024-03-03'
GROUP BY u.country;
--> NULL | 1 | 3.65
--> fr | 1 | 0.00
--> se | 1 | 100.10
--> uk | 1 | 12.50
SELECT t.dt, concat_ws(',', sort_array(collect_set(cast(t.user_id AS string)))) AS who
FROM (SELECT dt, user_id FROM orders DISTRIBUTE BY dt SORT BY dt, user_id) t
GROUP BY t.dt;
--> 2024-03-01 | 1
--> 2024-03-02 | 2,3
--> 2024-03-03 | 9
SELECT user_id, order_id, datediff(to_date(placed), to_date(lag(placed) OVER (PARTITION BY user_id ORDER BY placed))) AS gap,
  first_value(order_id) OVER (PARTITION BY user_id ORDER BY placed) AS opening,
  amount / sum(amount) OVER (PARTITION BY user_id) AS share
FROM orders WHERE user_id IS NOT NULL;
--> 1 | 11 | 0 | 10 | 0.20008003201280512204882
--> 1 | 10 | NULL | 10 | 0.79991996798719487795118
--> 2 | 12 | NULL | 12 | 1.00000000000000000000000
--> 3 | 13 | NULL | 13 | NULL
--> 9 | 14 | NULL | 14 | 1.00000000000000000000000
SELECT o.order_id, u.name FROM orders o LEFT JOIN users u
  ON if(o.user_id IS NULL, concat('none', cast(o.order_id AS string)), cast(o.user_id AS string)) = cast(u.id AS string);
--> 10 | Ada
--> 11 | Ada
--> 12 | Bo
--> 13 | Chloé
--> 14 | NULL
--> 15 | NULL
SELECT k, sum(n) FROM (SELECT dt AS k, pmod(hash(order_id), 4) AS salt, count(*) AS n FROM orders GROUP BY dt, pmod(hash(order_id), 4)) s GROUP BY k;
--> 2024-03-01 | 2
--> 2024-03-02 | 2
--> 2024-03-03 | 2
SELECT u.id FROM users u LEFT JOIN orders o ON u.id = o.user_id WHERE o.user_id IS NULL;
--> 4
--> 5
SELECT max(struct(order_id, tags)).col2, min(named_struct('at', dt, 'id', order_id)).id FROM orders;
--> a | 10
SELECT sum(CASE WHEN tags LIKE '%a%' THEN 1 ELSE 0 END) * 100.0 / count(1), count(DISTINCT CASE WHEN amount > 1 THEN user_id END), count(DISTINCT dt) FROM orders;
--> 50.000000000000000 | 2 | 3
SELECT dt, max(if(user_id = 1, amount, NULL)) AS one, map('n', count(*))['n'] FROM orders GROUP BY dt HAVING max(order_id) > 11;
--> 2024-03-02 | NULL | 2
--> 2024-03-03 | NULL | 2
SELECT 'all' AS dt, count(*) AS n FROM orders UNION ALL SELECT dt, count(*) AS n FROM orders GROUP BY dt;
--> 2024-03-01 | 2
--> 2024-03-02 | 2
--> 2024-03-03 | 2
--> all | 6
SELECT a.id, b.name, o.dt FROM users a JOIN users b ON a.id = b.id RIGHT OUTER JOIN orders o ON o.user_id = a.id AND o.dt > '2024-03-01';
--> NULL | NULL | 2024-03-01
--> NULL | NULL | 2024-03-01
--> 2 | Bo | 2024-03-02
--> 3 | Chloé | 2024-03-02
--> NULL | NULL | 2024-03-03
--> NULL | NULL | 2024-03-03
SELECT u.name, x.tag FROM users u JOIN (SELECT user_id, tag FROM orders LATERAL VIEW explode(split(tags, ',')) t AS tag) x ON u.id = x.user_id WHERE x.tag <> '';
--> Ada | a
--> Ada | b
--> Ada | b
SELECT order_id, dense_rank() OVER (ORDER BY dt), percent_rank() OVER (ORDER BY dt), cume_dist() OVER (ORDER BY dt), ntile(4) OVER (ORDER BY order_id), lead(tags) OVER (ORDER BY order_id) FROM orders;
--> 10 | 1 | 0.0 | 0.3333333333333333 | 1 | b
--> 11 | 1 | 0.0 | 0.3333333333333333 | 1 |
--> 12 | 2 | 0.4 | 0.6666666666666666 | 2 | NULL
--> 13 | 2 | 0.4 | 0.6666666666666666 | 2 | c,a,c
--> 14 | 3 | 0.8 | 1.0 | 3 | a
--> 15 | 3 | 0.8 | 1.0 | 4 | NULL
SELECT order_id, count(*) OVER (ORDER BY user_id RANGE BETWEEN 1 PRECEDING AND CURRENT ROW), max(rate) OVER (ORDER BY order_id ROWS UNBOUNDED PRECEDING), collect_list(order_id) OVER (PARTITION BY dt ORDER BY order_id) FROM orders;
--> 10 | 2 | 0.5 | [10]
--> 11 | 2 | 1.25 | [10,11]
--> 12 | 3 | 1.25 | [12]
--> 13 | 2 | 1.25 | [12,13]
--> 14 | 1 | 1.25 | [14]
--> 15 | 1 | 3.0 | [14,15]
SELECT dt, user_id, sum(order_id) FROM orders WHERE order_id < 13 GROUP BY dt, user_id WITH CUBE;
--> NULL | NULL | 33
--> NULL | 1 | 21
--> NULL | 2 | 12
--> 2024-03-01 | NULL | 21
--> 2024-03-01 | 1 | 21
--> 2024-03-02 | NULL | 12
--> 2024-03-02 | 2 | 12
SELECT id FROM users u WHERE u.id NOT IN (SELECT user_id FROM orders WHERE user_id IS NOT NULL);
--> 4
--> 5
SELECT count(*) FROM users CROSS JOIN orders;
--> 30
SELECT 1, 'x', count(*) FROM users GROUP BY 'x';
--> 1 | x | 5
SELECT count(*) FROM orders WHERE dt = 'none' GROUP BY dt;
SELECT order_id, tags FROM orders WHERE NOT (tags IN ('a', 'b') OR rate < 0) ORDER BY tags DESC, order_id;
--> 10 | a,b
--> 12 |
