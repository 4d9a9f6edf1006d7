SELECT nvl(name, '?'), coalesce(country, name, 'x'), if(id > 2, 'late', NULL), nullif(id, 2), isnull(name) FROM users;
--> ? | uk | late | 4 | true
--> Bo | se | NULL | NULL | false
--> Ada | uk | NULL | 1 | false
--> Eve | Eve | late | 5 | false
--> Chloé | fr | late | 3 | false
SELECT if(NULL, 1, 2), if(true, 1, 2.5), nvl(NULL, 3), greatest(1, 3, 2), least('b', 'a'), greatest(1, NULL);
--> 2 | 1 | 3 | 3 | a | NULL

SELECT pmod(-7, 3), pmod(7, -3), pmod(7, 0), pmod(-1.5D, 1), abs(-3), abs(-1.25), sign(-2), negative(4);
--> 2 | -2 | NULL | 0.5 | 3 | 1.25 | -1.0 | -4
SELECT hash(1), hash('abc'), hash('abc', 2), hash(-1L), hash(1.5D), hash(NULL), hash(cast('abc' AS varchar(5))), hash(array(1, 2));
--> 1 | 96354 | 2986976 | 0 | 1073217536 | 0 | 126145 | 33
SELECT id, hash(name), hash(country), hash(joined), pmod(hash(name), 4) FROM users;
--> 4 | 0 | 4695 | 0 | 0
--> 2 | 2157 | 4627 | 19782 | 1
--> 1 | 65662 | 4695 | 19753 | 2
--> 5 | 70068 | 0 | 19807 | 0
--> 3 | 2017521422 | 4237 | 19722 | 2
SELECT round(2.5), round(-2.5), round(2.567, 2), round(1234.5D, -2), round(2.675D, 2), round(15, -1), floor(-1.5), ceil(1.2), floor(1.5D), ceil('1.5');
--> 3 | -3 | 2.57 | 1200.0 | 2.68 | 20 | -2 | 2 | 1 | 2
SELECT order_id, round(amount, 1), round(rate), floor(amount), ceil(rate) FROM orders;
--> 10 | 20.0 | 1.0 | 19 | 1
--> 11 | 5.0 | 1.0 | 5 | 2
--> 12 | 100.1 | 0.0 | 100 | 0
--> 13 | NULL | -3.0 | NULL | -2
--> 14 | 0.1 | NULL | 0 | NULL
--> 15 | 7.3 | 3.0 | 7 | 3
SELECT sqrt(9), sqrt(-1), pow(2, 10), ln(0), log(2, 8), log2(8), log10(1000), exp(0), bin(5), hex(255), hex('é'), shiftleft(1, 4);
--> 3.0 | NULL | 1024.0 | NULL | 3.0 | 3.0 | 3.0 | 1.0 | 101 | FF | C3A9 | 16

SELECT length(name), upper(name), lower(name), reverse(name), substr(name, 2), substr(name, -2, 1), concat(name, '-', id) FROM users;
--> NULL | NULL | NULL | NULL | NULL | NULL | NULL
--> 2 | BO | bo | oB | o | B | Bo-2
--> 3 | ADA | ada | adA | da | d | Ada-1
--> 3 | EVE | eve | evE | ve | v | Eve-5
--> 5 | CHLOÉ | chloé | éolhC | hloé | o | Chloé-3
SELECT substr('hello', 0, 2), substr('hello', -9, 6), substr('hello', 9), substr('hello', 2, -1), instr('hello', 'l'), locate('l', 'hello', 4), locate('z', 'hello');
--> he |  |  |  | 3 | 4 | 0
SELECT trim('  a '), ltrim(' a'), concat('[', rtrim('a '), space(2), ']'), lpad('7', 3, '0'), rpad('abc', 2, 'x'), repeat('ab', 2), initcap('o\'neil mc-DONALD');
--> a | a | [a  ] | 007 | ab | abab | O'neil Mc-donald
SELECT replace('aXb', 'X', ''), translate('abc', 'ab', 'x'), substring_index('a.b.c', '.', 2), find_in_set('b', 'a,b'), ascii('A'), chr(66), elt(2, 'x', 'y'), levenshtein('kitten', 'sitting'), soundex('Miller');
--> ab | xc | a.b | 2 | 65 | B | y | 3 | M460
SELECT concat_ws('-', 'a', NULL, 'b'), concat_ws(',', array('x', 'y'), 'z'), concat_ws(NULL, 'a'), concat('a', NULL), printf('%03d|%s', 7, 'x');
--> a-b | x,y,z | NULL | NULL | 007|x
SELECT sha1('a'), sha2('a', 256), crc32('a'), base64(cast('hi' AS binary)), cast(unhex('4142') AS string), parse_url('https://example.org/p?k=v', 'QUERY', 'k');
--> 86f7e437faa5a7fce15d1ddcb9eaeaea377667b8 | ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb | 3904355907 | aGk= | AB | v

SELECT order_id, split(tags, ','), size(split(tags, ',')), split(tags, ',')[1], concat_ws('|', split(tags, ',')) FROM orders;
--> 10 | ["a","b"] | 2 | b | a|b
--> 11 | ["b"] | 1 | NULL | b
--> 12 | [""] | 1 | NULL |
--> 13 | NULL | -1 | NULL |
--> 14 | ["c","a","c"] | 3 | a | c|a|c
--> 15 | ["a"] | 1 | NULL | a
SELECT split('a1b22c', '\\d+'), split('a,b,,', ','), split('abc', ''), split('a|b', '\\|'), split(',a', ',');
--> ["a","b","c"] | ["a","b","",""] | ["a","b","c",""] | ["a","b"] | ["","a"]
SELECT regexp_extract('ab-12', '([a-z]+)-(\\d+)', 2), regexp_extract('ab-12', '\\w+', 0), regexp_extract('ab', '(\\d)'), regexp_extract('ab', '(x)?b', 1);
--> 12 | ab |  | NULL
SELECT regexp_replace('a1b22', '\\d+', '#'), regexp_replace('ab', '(a)(b)', '$2x$1'), regexp_replace('a.b', '\\.', '\\$'), 'é' RLIKE '\\w';
--> a#b# | bxa | a$b | false

SET hivevar:json={"a": {"b": [1, {"c": "x"}, 2.50]}, "l": [{"k": 1}, {"k": 2}], "n": null, "t": true, "big": 12345678901234567890123};
SELECT get_json_object('${json}', '$.a.b[0]'), get_json_object('${json}', '$.a.b[1].c'), get_json_object('${json}', '$.a'), get_json_object('${json}', '$.t'), get_json_object('${json}', '$.big');
--> 1 | x | {"b":[1,{"c":"x"},2.5]} | true | 12345678901234567890123
SELECT get_json_object('${json}', '$.l[*].k'), get_json_object('${json}', '$.l.k'), get_json_object('${json}', '$.n'), get_json_object('${json}', '$.z'), get_json_object('${json}', '$.a.b[9]'), get_json_object('{', '$.a'), get_json_object('${json}', 'a');
--> [1,2] | [1,2] | NULL | NULL | NULL | NULL | NULL

SELECT array(1, 2)[0], array(1, 2)[2], map('a', 1, 'b', 2)['b'], map('a', 1)['z'], named_struct('x', 1, 'y', 'z').y, struct(1, 'a'), size(map(1, 2)), size(array());
--> 1 | NULL | 2 | NULL | z | {"col1":1,"col2":"a"} | 1 | 0
SELECT id, array(id, NULL, 2.5D), map(id, name), array(named_struct('n', name)).n FROM users WHERE id IN (3, 4);
--> 4 | [4.0,null,2.5] | {4:null} | [null]
--> 3 | [3.0,null,2.5] | {3:"Chloé"} | ["Chloé"]
SELECT array_contains(array(1, 2), 2), array_contains(array(1, NULL), 3), sort_array(array(3, NULL, 1)), map_keys(map('a', 1)), map_values(map('a', 1)), str_to_map('a:1,b:2')['b'];
--> true | false | [null,1,3] | ["a"] | [1] | 2

SELECT cast(unbase64('aGk=') AS string), decode(encode('é', 'UTF-8'), 'ISO-8859-1'), hex(encode('é', 'UTF-16BE')), field('b', 'a', 'b'), field(3, 1, 2) FROM users WHERE id = 3;
--> hi | Ã© | 00E9 | 2 | 0
SELECT conv('ff', 16, 10), conv(255, 10, 2), conv('-1', 10, 16), conv('-10', 10, -16), conv('12z', 10, 10), conv('1', 1, 10), conv('zzzzzzzzzzzzzzzz', 36, 16), conv('z', 10, 10);
--> 255 | 11111111 | FFFFFFFFFFFFFFFF | -A | 12 | NULL | FFFFFFFFFFFFFFFF | 0
SELECT format_number(1234567.891D, 2), format_number(-1234, 0), format_number(0.125D, 2), format_number(amount * 1000, 1), format_number(12, 3), format_number(0.5D, 0) FROM orders WHERE order_id = 10;
--> 1,234,567.89 | -1,234 | 0.12 | 19,990.0 | 12.000 | 0
SELECT factorial(5), factorial(21), shiftrightunsigned(-1, 28), shiftright(-8, 1), shiftleft(1, 33), shiftleft(1Y, 10), rand(42), format_number(2.5, 0), format_number(-3.5, 0), format_number(0.005, 2);
--> 120 | NULL | 15 | -4 | 2 | 1024 | 0.7275636800328681 | 2 | -4 | 0.00
SELECT h, p, k FROM users LATERAL VIEW parse_url_tuple('http://example.org/a/b?k=1&j=2', 'HOST', 'PATH', 'QUERY:j') t AS h, p, k WHERE id = 1;
--> example.org | /a/b | 2
SELECT lpad('abc', 2, '0'), repeat('a', -1), space(-1), instr('héllo', 'l'), replace('abc', '', 'x'), substring_index('a.b.c', '.', -2), elt(3, 'x'), ascii(''), length(''), concat(1, 2.50, true), trim('\ta '), upper('ß');
--> ab |  |  | 3 | xaxbxcx | b.c | NULL | 0 | 0 | 12.5true |  | a | SS
SELECT str_to_map('a=1&b&c=x=y', '&', '='), str_to_map('a:1,a:2'), str_to_map('a1|b2', '\\|', '\\d'), str_to_map(''), str_to_map(tags) FROM orders WHERE order_id = 13;
--> {"a":"1","b":null,"c":"x=y"} | {"a":"2"} | {"a":"","b":""} | {"":null} | {}
SELECT abs(-2147483647 - 1), round(cast(1.45 AS float), 1), round(0.285D, 2), round(-0.4D), floor(-0.5D), pow(0, -1), cast('NaN' AS double), 1e7, 1e-4, cast(0.1 AS float), sign(-1.5);
--> -2147483648 | 1.5 | 0.29 | 0.0 | -1 | Infinity | NaN | 1.0E7 | 1.0E-4 | 0.1 | -1
SELECT nvl(rate, 'none'), coalesce(NULL, user_id, amount), if(rate > 0, dt, placed), greatest(user_id, 2.5D), nullif(tags, ''), CASE WHEN rate > 1 THEN amount ELSE 0 END FROM orders;
--> 0.5 | 1.00 | 2024-03-01 | 2.5 | a,b | 0.00
--> 1.25 | 1.00 | 2024-03-01 | 2.5 | b | 5.00
--> 0.0 | 2.00 | 2024-03-02 00:00:00 | 2.5 | NULL | 0.00
--> -2.5 | 3.00 | NULL | 3.0 | NULL | 0.00
--> none | 9.00 | 2024-03-03 12:00:01 | 9.0 | c,a,c | 0.00
--> 3.0 | 7.25 | 2024-03-03 | NULL | a | 7.25
