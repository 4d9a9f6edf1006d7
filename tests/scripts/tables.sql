-- The tables that every script reads.
CREATE TABLE users (id int, name string, country char(2), joined date)
CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS STORED AS PARQUET
TBLPROPERTIES ('bucketing_version'='1');
INSERT INTO users VALUES
  (1, 'Ada', 'uk', '2024-01-31'), (2, 'Bo', 'se', '2024-02-29'), (3, 'Chloé', 'fr', '2023-12-31'),
  (4, NULL, 'uk', NULL), (5, 'Eve', NULL, '2024-03-25');

CREATE TABLE orders (order_id bigint, user_id int, amount decimal(10,2), rate double, tags string, placed timestamp)
PARTITIONED BY (dt string) STORED AS PARQUET;
SET hive.strict.checks.type.safety=false;
SET hive.strict.checks.cartesian.product=false;
SET hive.exec.dynamic.partition.mode=nonstrict;
INSERT INTO orders PARTITION (dt) VALUES
  (10, 1, 19.99, 0.5, 'a,b', '2024-03-01 08:30:00', '2024-03-01'),
  (11, 1, 5.00, 1.25, 'b', '2024-03-01 23:59:59.25', '2024-03-01'),
  (12, 2, 100.10, 0, '', '2024-03-02 00:00:00', '2024-03-02'),
  (13, 3, NULL, -2.5, NULL, NULL, '2024-03-02'),
  (14, 9, 0.05, NULL, 'c,a,c', '2024-03-03 12:00:01', '2024-03-03'),
  (15, NULL, 7.25, 3, 'a', '2024-03-03 13:15:00', '2024-03-03');
