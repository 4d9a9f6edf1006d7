SELECT u.name, o.order_id FROM users u JOIN orders o ON u.id = o.user_id;
--> Ada | 10
--> Ada | 11
--> Bo | 12
--> Chloé | 13
SELECT /*+ MAPJOIN(u) */ u.name, o.order_id FROM orders o LEFT OUTER JOIN users u ON u.id = o.user_id AND u.country = 'uk';
--> Ada | 10
--> Ada | 11
--> NULL | 12
--> NULL | 13
--> NULL | 14
--> NULL | 15
SELECT u.id, o.order_id FROM users u FULL JOIN orders o ON u.id = o.user_id;
--> NULL | 15
--> 1 | 11
--> 1 | 10
--> 2 | 12
--> 3 | 13
--> 4 | NULL
--> 5 | NULL
--> NULL | 14
SELECT name FROM users u LEFT SEMI JOIN orders o ON u.id = o.user_id AND o.amount > 1;
--> Bo
--> Ada
SELECT a.id, b.id FROM users a, users b WHERE a.country = b.country AND a.id < b.id;
--> 1 | 4
SELECT a.order_id, b.order_id FROM orders a JOIN orders b ON a.user_id <=> b.user_id WHERE a.order_id > 13;
--> 14 | 14
--> 15 | 15
SELECT u.id, s.n FROM users u JOIN (SELECT concat('0', user_id) AS n FROM orders) s ON u.id = s.n;
--> 1 | 01
--> 1 | 01
--> 2 | 02
--> 3 | 03
SELECT id FROM users WHERE id IN (SELECT user_id FROM orders);
--> 2
--> 1
--> 3
SELECT id FROM users WHERE users.id NOT IN (SELECT user_id FROM orders);
SELECT id FROM users u WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.user_id = u.id);
--> 4
--> 5
