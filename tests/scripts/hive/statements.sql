-- A view keeps its columns and its database.
CREATE TABLE notes (id int, note string) STORED AS PARQUET;
CREATE VIEW all_notes AS SELECT * FROM notes;
CREATE VIEW spend (who, total) AS SELECT user_id, sum(amount) FROM orders GROUP BY user_id;
SELECT u.name, s.total FROM spend s JOIN users u ON s.who = u.id;
--> Ada | 24.99
--> Bo | 100.10
--> Chloé | NULL
CREATE DATABASE other;
USE other;
SELECT total FROM default.spend WHERE who = 9;
--> 0.05
USE default;
CREATE OR REPLACE VIEW spend AS SELECT order_id FROM orders WHERE amount > 100;
SELECT * FROM spend;
--> 12

CREATE TABLE by_day (order_id bigint) PARTITIONED BY (dt string) STORED AS PARQUET;
FROM orders o
INSERT OVERWRITE TABLE notes SELECT o.user_id, o.tags WHERE o.order_id < 12
INSERT OVERWRITE TABLE by_day PARTITION (dt) SELECT max(order_id), dt GROUP BY dt;
SELECT * FROM by_day;
--> 11 | 2024-03-01
--> 13 | 2024-03-02
--> 15 | 2024-03-03
ALTER TABLE notes ADD COLUMNS (extra int);
SELECT * FROM all_notes;
--> 1 | a,b
--> 1 | b

CREATE TABLE derived STORED AS PARQUET AS SELECT id, id / 2, named_struct('parts', split(name, 'o')) AS s FROM users;
SELECT `_c1`, s.parts[0], d.s FROM derived d;
--> 2.0 | NULL | {"parts":null}
--> 1.0 | B | {"parts":["B",""]}
--> 0.5 | Ada | {"parts":["Ada"]}
--> 2.5 | Eve | {"parts":["Eve"]}
--> 1.5 | Chl | {"parts":["Chl","é"]}
