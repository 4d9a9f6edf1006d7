SELECT nmae FROM users;
--! there is no column `nmae`; did you mean `name`?
SELECT users.id FROM users u;
--! there is no table or alias `users` here; choose from u
SELECT id FROM users a JOIN users b ON a.id = b.id;
--! column `id` is ambiguous; write a.id or b.id
SELECT 1 FROM users JOIN users;
--! `users` stands twice in one FROM
SELECT o.amount FROM users u LEFT SEMI JOIN orders o ON u.id = o.user_id;
--! there is no table or alias `o`
SELECT name, count(*) FROM users GROUP BY country;
--! `name` is neither in GROUP BY nor inside an aggregate
SELECT id FROM users WHERE count(*) > 1;
--! WHERE cannot hold an aggregate
SELECT grouping__id FROM users;
--! needs a GROUP BY
SELECT DISTINCT country FROM users ORDER BY id;
--! ORDER BY can use only the selected columns
SELECT id FROM users ORDER BY 2;
--! there is no column number 2
SELECT id FROM users WHERE id;
--! WHERE needs a condition, but has a value of type int
SELECT id FROM users WHERE joined = 20240325;
--! cannot be compared with
SELECT if(id > 1, array(id), array()) FROM users;
--! if() mixes array<int> and array<string>
SELECT lenght(name) FROM users;
--! there is no function `lenght`; did you mean `length`?
SELECT nvl(name) FROM users;
--! nvl() takes 2 arguments, not 1
SELECT size(name) FROM users;
--! argument 1 of size() must be an array or a map, not string
SELECT percentile(id, array()) FROM users;
--! argument 2 of percentile() must be of type double
SELECT rank() FROM users;
--! rank() needs a window
SELECT count(*) OVER (ORDER BY name RANGE 1 PRECEDING) FROM users;
--! RANGE measures numbers, dates and timestamps, not string
SELECT id FROM users HAVING rank() OVER (ORDER BY id) > 1;
--! HAVING cannot hold a window function
SELECT id FROM users UNION ALL SELECT 1, 2;
--! one side of UNION has 1 columns, and another has 2
SELECT DATE '2024-02-30';
--! '2024-02-30' is no date
SELECT /*+ MAPJOIN(x) */ 1 FROM users u JOIN orders o;
--! MAPJOIN names `x`, which is no table or alias in this query
SELECT * FROM orders TABLESAMPLE (BUCKET 1 OUT OF 2);
--! this table has no buckets
SELECT * FROM orders TABLESAMPLE (110 PERCENT);
--! 0 to 100 percent

CREATE VIEW a AS SELECT id FROM users;
CREATE VIEW b AS SELECT * FROM a;
CREATE OR REPLACE VIEW a AS SELECT * FROM b;
--! view default.a would read itself
CREATE OR REPLACE VIEW users AS SELECT 1;
--! default.users is a table
CREATE VIEW twice AS SELECT id, id FROM users;
--! several columns named `id`
ALTER VIEW a AS SELECT name FROM users;
SELECT * FROM b;
--! in view default.b: there is no column `id`
