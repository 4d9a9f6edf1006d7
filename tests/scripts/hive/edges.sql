-- Functions on the key of an outer join.
CREATE TABLE k1 (s string, d date) STORED AS ORC;
INSERT INTO k1 SELECT '1', date '2020-01-01';
SELECT count(*) FROM k1 a LEFT JOIN k1 b ON a.s = b.s WHERE substr(a.s, 1, 1) = '1';
--> 1
SELECT count(*) FROM k1 a LEFT JOIN k1 b ON a.s = b.s WHERE a.s = 1 AND a.s RLIKE '1';
--> 1
SELECT count(*) FROM k1 a LEFT JOIN k1 b ON a.d = b.d WHERE date_add(a.d, 1) > '2020-01-01' AND to_date(a.d) IS NOT NULL;
--> 1
-- Each condition keeps its own NULL rule.
CREATE TABLE n1 (x int) STORED AS ORC;
CREATE TABLE n2 (x int, y int) STORED AS ORC;
INSERT INTO n1 VALUES (1), (NULL);
INSERT INTO n2 VALUES (1, 1), (NULL, 1), (1, NULL);
SELECT count(*) FROM n1 a JOIN n2 b ON a.x = b.x JOIN n1 c ON b.y <=> c.x;
--> 2
SELECT count(*) FROM n1 a JOIN n2 b ON a.x <=> b.x JOIN n1 c ON b.y = c.x;
--> 2
SELECT count(*) FROM n2 a JOIN n2 b ON a.y <=> b.y AND a.x = b.x;
--> 2
-- Floats that are no numbers.
CREATE TABLE fl (k int, f double) STORED AS TEXTFILE;
INSERT INTO fl VALUES (1, '1'), (1, 'NaN'), (1, '5'), (2, '-Infinity'), (3, 'Infinity');
SELECT k, min(f), max(f) FROM fl GROUP BY k;
--> 1 | 1.0 | NaN
--> 2 | -Infinity | -Infinity
--> 3 | Infinity | Infinity
SELECT k, -f FROM fl WHERE -f < 0;
--> 1 | -1.0
--> 1 | -5.0
--> 3 | -Infinity
SELECT sort_array(array(-cast('NaN' AS double), 1.0D)), greatest(-cast('NaN' AS double), 1.0D), least(-cast('NaN' AS double), 1.0D);
--> [1.0,NaN] | NaN | 1.0
SELECT percentile(i, 0.99), percentile(i, array(0, 0.25, 0.3, 1)) FROM (SELECT explode(array(1, 2, 3, 4, 5, 6, 7)) AS i) t;
--> 6.9399999999999995 | [1.0,2.5,2.8,7.0]
SELECT i, stddev(x) OVER (ORDER BY i ROWS 1 PRECEDING), collect_set(x) OVER (ORDER BY i ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)
FROM (SELECT stack(3, 1, 1e9D, 2, 1.1D, 3, 1.1D) AS (i, x)) t;
--> 1 | 0.0 | [1.1]
--> 2 | 4.9999999945E8 | [1.1]
--> 3 | 0.0 | []
SELECT printf('%s %s %s %s', 1.5, date '2024-03-05', 1e10D, timestamp '2024-03-05 10:00:00');
--> 1.5 2024-03-05 1.0E10 2024-03-05 10:00:00.0
SELECT printf('%5.2f;%-6d;%06.1f;%,d;%+d;%(d;%x;%o;%#X', 2.675D, 7, -2.25D, 1234567, 3, -3, -1, 8, 255L);
-->  2.68;7     ;-002.3;1,234,567;+3;(3);ffffffff;10;0XFF
SELECT printf('%e;%.2E;%g;%g;%.0f;%f;%.3f', 12345.678D, 0.000999999D, 0.00001D, 123.456D, 0.5D, 0D, 1e20D);
--> 1.234568e+04;1.00E-03;1.00000e-05;123.456;1;0.000000;100000000000000000000.000
SELECT printf('%2$s %1$s %<s %% %b %b %S %.2s %c %d', 'a', true, 'abc', 'xyz', 65, cast(NULL AS int));
--> true a a % true true ABC xy A null
SELECT 'b' IN ('b', 1), 'c' IN ('b', 1), '01' IN (1, 2), '1' IN (1, 2), 1 IN ('1', 'x');
--> true | false | false | true | true
SELECT round(1.316485e-52D, 58), round(1.316485e-52D, 54), round(1e300D, -299), round(1234, -2), round(-15, -1);
--> 1.316485E-52 | 1.32E-52 | 1.0E300 | 1200 | -20
SELECT bround(2.5D), bround(3.5D), bround(8.25, 1), bround(8.35D, 1), bround(25, -1), bround(-2.5);
--> 2.0 | 4.0 | 8.2 | 8.4 | 20 | -2
SELECT trunc(12.789D, 1), trunc(-12.789D), trunc(1299, -2);
--> 12.7 | -12.0 | 1200
SELECT parse_url('not a url', 'PATH'), parse_url('x://h/p', 'HOST'), parse_url('http://h:no/p', 'HOST'), parse_url('HTTP://H', 'PATH'), parse_url('HTTP://H', 'PROTOCOL');
--> NULL | NULL | NULL |  | http
SELECT parse_url_tuple('https://u:p@h.org:8/a%20b/../c?x=1&yx=2+3#r', 'HOST', 'PATH', 'QUERY', 'REF', 'FILE', 'AUTHORITY', 'USERINFO', 'QUERY:yx', 'QUERY:y');
--> h.org | /a%20b/../c | x=1&yx=2+3 | r | /a%20b/../c?x=1&yx=2+3 | u:p@h.org:8 | u:p | 2+3 | NULL
SELECT field('66', 66), field(66, 66L, 66), field('a', 'b', 'a');
--> 0 | 2 | 2
SELECT md5('abc'), md5(''), md5(cast(NULL AS string)), current_database();
--> 900150983cd24fb0d6963f7d28e17f72 | d41d8cd98f00b204e9800998ecf8427e | NULL | default
SELECT mask('Ab-12é'), mask('Ab-12', 'U', 'l', '#', '.'), mask(-1234), mask(date '2024-03-05'), mask(1.5), mask_hash('a');
--> Xx-nnx | Ul.## | -1111 | 1900-01-01 | NULL | 0cc175b9c0f1b6a831c399e269772661
SELECT mask_first_n('Abcd-123', 2), mask_last_n('Abcd-123'), mask_show_first_n(987654, 2), mask_show_last_n('Abcd-123', 2, '*', '*', '*');
--> Xxcd-123 | Abcd-nnn | 981111 | ****-*23
SELECT mask(date '2024-03-05', 'X', 'x', 'n', -1, 1, -1, -1, 70), mask_first_n(123456, 3, 'X', 'x', 'n', -1, 9);
--> 1970-03-05 | 999456
SELECT ewah_bitmap_and(array(13, 2, 4, 8589934592, 4096, 0), array(13, 2, 4, 8589934592, 4097, 0)),
  ewah_bitmap_or(array(13, 2, 4, 8589934592, 4096, 0), array(13, 2, 4, 8589934592, 4097, 0)),
  ewah_bitmap_empty(ewah_bitmap_and(array(13, 2, 4, 8589934592, 4096, 0), array(1, 2, 4, 8589934592, 1, 0)));
--> [13,2,4,8589934592,4096,0] | [13,2,4,8589934592,4097,0] | true
SELECT regexp_replace('1234567', '(?<=\\d)(?=(\\d{3})+$)', ','), 'abab' RLIKE '^(ab)\\1$', regexp_extract('a1 b2', '\\w(?!1)(\\d)', 1);
--> 1,234,567 | true | 2
SELECT regexp_replace('baac', 'a*', '-'), split('aXbXc', '(?=X)'), 'a.b' RLIKE '^\\Qa.\\E\\p{Lower}$', split('abc', '');
--> -b--c- | ["a","Xb","Xc"] | true | ["a","b","c",""]
SELECT date '2024-01-31' + 30 days, date '2024-01-31' - '1' month, timestamp '2024-01-31 10:00:00' + (2) hours;
--> 2024-03-01 00:00:00 | 2023-12-31 | 2024-01-31 12:00:00
SELECT * FROM (FROM n1 SELECT x UNION ALL FROM n2 SELECT y) u;
--> 1
--> 1
--> NULL
--> 1
--> NULL
SELECT count(*) FROM fl TABLESAMPLE (2 ROWS) s;
--> 2
DROP TABLE never_made;
DROP VIEW never_made;
CREATE TEMPORARY TABLE n1 STORED AS ORC AS SELECT y FROM n2 WHERE y = 1;
SELECT count(*), sum(y) FROM n1;
--> 2 | 2
DROP TABLE n1;
SELECT count(*), sum(x) FROM n1;
--> 2 | 1

SELECT conv('-9223372036854775807', 36, 16), conv('10', -2, 2), mask_hash(cast('a' AS varchar(4)));
--> FFFFFFFFFFFFFFFF | NULL | 0cc175b9c0f1b6a831c399e269772661
SELECT get_json_object('{"a":[{"b":"y"},1]}', '$.a[*].b'), get_json_object('[1,2]', '$.[1]'), length(get_json_object('{"a":"b\nc"}', '$.a'));
--> ["y"] | 2 | 3
SELECT 1 = true, 2 > true, 0.5D > false, 0 = true;
--> true | true | true | false
