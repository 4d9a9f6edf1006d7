-- What Spark and Trino add. The answers are Spark's, in Hive's spelling.
CREATE TABLE e (id int, ts timestamp, v string);
INSERT INTO e VALUES (1, '2024-03-05 10:20:30.5', 'old'), (1, '2024-03-06 00:00:00', 'new'), (2, NULL, 'only');
SELECT id, v FROM e QUALIFY row_number() OVER (PARTITION BY id ORDER BY ts DESC) = 1;
--> 1 | new
--> 2 | only
SELECT id, count(*) n, rank() OVER (ORDER BY count(*) DESC) r FROM e GROUP BY id QUALIFY r = 1;
--> 1 | 2 | 1
SELECT qualify FROM (SELECT 1 qualify) qualify;
--> 1
SELECT id, max_by(v, ts), min_by(v, ts), count_if(v LIKE 'o%'), approx_count_distinct(v) FROM e GROUP BY id;
--> 1 | new | old | 1 | 2
--> 2 | NULL | NULL | 1 | 1
SELECT try_cast('1.5' AS int), try_cast(' 7' AS int), try_cast(3000000000 AS int), try_cast(2.9D AS int), try_cast('x' AS boolean), try_cast('2024-03-05' AS date);
--> NULL | 7 | NULL | 2 | NULL | 2024-03-05
SELECT date_trunc('hour', ts), date_trunc('WEEK', ts), date_trunc('quarter', ts), date_trunc('eon', ts) FROM e WHERE v = 'old';
--> 2024-03-05 10:00:00 | 2024-03-04 00:00:00 | 2024-01-01 00:00:00 | NULL
SELECT to_timestamp('2024-03-05 10:00:00'), to_timestamp('05/03/2024 10:20', 'dd/MM/yyyy HH:mm'), to_timestamp('x', 'yyyy'), to_timestamp(86400);
--> 2024-03-05 10:00:00 | 2024-03-05 10:20:00 | NULL | 1970-01-02 00:00:00
SELECT to_json(named_struct('id', id, 'ts', ts, 'm', map(1, array(v, NULL)))) FROM e WHERE v LIKE 'o%';
--> {"id":1,"ts":"2024-03-05T10:20:30.500Z","m":{"1":["old",null]}}
--> {"id":2,"m":{"1":["only",null]}}
SELECT from_json('{"a": 1, "b": ["x", 2], "c": {"z": 1.5, "y": null}}', 'a INT, b ARRAY<STRING>, c MAP<STRING, DOUBLE>, d DATE');
--> {"a":1,"b":["x","2"],"c":{"z":1.5,"y":null},"d":null}
SELECT from_json('{"a": "x"}', 'a INT'), from_json('{', 'a INT'), from_json('[1, 2]', 'array<int>'), from_json(NULL, 'a INT');
--> {"a":null} | {"a":null} | [1,2] | NULL
SELECT sequence(1, 3), sequence(5, 1, -2), sequence(date '2024-02-28', date '2024-03-01'), sequence(date '2024-01-31', date '2024-03-31', INTERVAL 1 MONTH);
--> [1,2,3] | [5,3,1] | ["2024-02-28","2024-02-29","2024-03-01"] | ["2024-01-31","2024-02-29","2024-03-31"]
SELECT sequence(1, 3, -1);
--! never takes sequence()
SELECT split_part('a,b,c', ',', 2), split_part('a,b,c', ',', -1), split_part('a', ',', 2), left('héllo', 2), right('héllo', 4), left('a', -1), 1;
--> b | c |  | hé | éllo |  | 1
SELECT element_at(array(7, 8), 1), element_at(array(7, 8), -1), element_at(array(7, 8), 3), element_at(map('a', 1), 'a');
--> 7 | 8 | NULL | 1
SELECT date '2024-01-31' + 5, 1 + date '2024-01-31', date '2024-03-01' - 1;
--> 2024-02-05 | 2024-02-01 | 2024-02-29
-- Text with a zone means what it does to a load.
SELECT count(*) FROM e WHERE ts >= '2024-03-05T12:00:00+02:00';
--> 2
SELECT hour('2024-03-05T23:30:00-05:00'), minute('2024-03-05T23:30:00Z'), to_date('2024-03-05T23:30:00-05:00'), unix_timestamp('1970-01-01T01:00:00+01:00');
--> 4 | 30 | 2024-03-06 | 0
-- One equality and one order for floats, wherever they come from.
SELECT f - f < 0, f - f = cast('NaN' AS double), f - f IN (cast('NaN' AS double), 1), array_contains(array(-0.0D), 0.0D) FROM (SELECT cast('Infinity' AS double) f) t;
--> false | true | true | true
SELECT f + 0, rank() OVER (ORDER BY f), size(collect_set(f) OVER ()) FROM (SELECT explode(array(0.0D, -0.0D, cast('NaN' AS double), -cast('NaN' AS double))) f) t;
--> 0.0 | 1 | 2
--> 0.0 | 1 | 2
--> NaN | 3 | 2
--> NaN | 3 | 2
-- A row that has left the frame leaves no trace.
SELECT i, sum(x) OVER w, avg(x) OVER w FROM (VALUES (1, cast('Infinity' AS double)), (2, 1e17D), (3, 1D), (4, 2D)) t (i, x) WINDOW w AS (ORDER BY i ROWS 1 PRECEDING);
--> 1 | Infinity | Infinity
--> 2 | Infinity | Infinity
--> 3 | 1.0E17 | 5.0E16
--> 4 | 3.0 | 1.5
SELECT count(*) FROM e TABLESAMPLE (50 PERCENT);
--> 2
SELECT input__row__number, v FROM e WHERE id = 2;
--> 3 | only
SELECT default.e.id FROM e WHERE v = 'only';
--> 2
SELECT wrongdb.e.id FROM e;
--! there is no table or alias `wrongdb.e`
SELECT wrongdb.e.* FROM e;
--! there is no table or alias `wrongdb.e`
SELECT * FROM (SELECT id FROM (SELECT id FROM e WHERE id = = 1) a) b;
--! column 60
SELECT (SELECT count(*) FROM (SELECT v, max(id) n FROM e GROUP BY v) s WHERE abs(s.n) = e.id) FROM e;
--! a correlated subquery of this form, or in this place, is not supported; write it as a join
SELECT repeat('a', 40) RLIKE '^(a+)+\\1b';
--! backtracks over 1000000 times
DESCRIBE FUNCTION nvl;
--> nvl(a, b) - a, or b where a is NULL
SELECT explode(array(1, 1, 1, NULL, NULL, 2)) INTERSECT ALL SELECT explode(array(1, 1, NULL, 3));
--> 1
--> 1
--> NULL
SELECT explode(array(1, 1, 1, NULL, NULL, 2)) EXCEPT ALL SELECT explode(array(1, NULL, 2, 2));
--> 1
--> 1
--> NULL

-- Java's short names of zones follow summer time, as their cities do.
SELECT from_utc_timestamp('2024-01-01 12:00:00', 'PST'), from_utc_timestamp('2024-07-01 12:00:00', 'PST'), to_utc_timestamp('2024-01-01 12:00:00', 'IST');
--> 2024-01-01 04:00:00 | 2024-07-01 05:00:00 | 2024-01-01 06:30:00
SELECT a, b FROM (SELECT 2 a, 1 b UNION ALL SELECT 1, 2 UNION ALL SELECT 1, 1) t DISTRIBUTE BY (a, b) SORT BY (a, b);
--> 1 | 1
--> 1 | 2
--> 2 | 1
SELECT /*+ MAPJOIN(users) */ count(*) FROM users a JOIN users b ON a.id = b.id WHERE a.id = 1;
--> 1
CREATE VIEW by_day (n) PARTITIONED ON (dt) AS SELECT 7, 'a' dt;
SELECT dt, n FROM by_day;
--> a | 7
