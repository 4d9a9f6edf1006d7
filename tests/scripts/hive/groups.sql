SELECT count(*), count(amount), sum(amount), avg(amount), min(tags), max(placed), sum(user_id), avg(user_id), sum(rate) FROM orders;
--> 6 | 5 | 132.39 | 26.478000 |  | 2024-03-03 13:15:00 | 16 | 3.2 | 2.25
SELECT count(*), sum(amount), max(dt), collect_list(tags) FROM orders WHERE order_id < 0;
--> 0 | NULL | NULL | []
SELECT count(DISTINCT user_id), count(DISTINCT user_id, dt), sum(DISTINCT user_id), sum(substr(dt, 9)) FROM orders;
--> 4 | 4 | 15 | 12.0
SELECT substr(dt, 9) AS d, sum(if(amount > 6, 1, 0)) AS big FROM orders GROUP BY substr(dt, 9) HAVING big > 0 AND count(*) = 2 ORDER BY d DESC;
--> 03 | 1
--> 02 | 1
--> 01 | 1
SELECT dt, sort_array(collect_list(user_id)), sort_array(collect_set(user_id)) FROM orders GROUP BY dt;
--> 2024-03-01 | [1,1] | [1]
--> 2024-03-02 | [2,3] | [2,3]
--> 2024-03-03 | [9] | [9]
SELECT round(stddev(rate), 6), round(var_samp(rate), 6), round(corr(rate, order_id), 6), percentile(order_id, 0.5) FROM orders;
--> 1.791647 | 4.0125 | 0.246556 | 12.5
SELECT dt, user_id, count(*), grouping__id FROM orders WHERE order_id < 14 GROUP BY dt, user_id WITH ROLLUP;
--> NULL | NULL | 4 | 3
--> 2024-03-01 | NULL | 2 | 1
--> 2024-03-01 | 1 | 2 | 0
--> 2024-03-02 | NULL | 2 | 1
--> 2024-03-02 | 2 | 1 | 0
--> 2024-03-02 | 3 | 1 | 0
SELECT country, id > 2, count(*) FROM users GROUP BY country, id > 2 GROUPING SETS (country, (id > 2), ());
--> NULL | NULL | 1
--> NULL | NULL | 5
--> NULL | false | 2
--> NULL | true | 3
--> fr | NULL | 1
--> se | NULL | 1
--> uk | NULL | 2

SELECT order_id, row_number() OVER w, rank() OVER (ORDER BY dt), sum(amount) OVER w, lag(order_id, 1, 0) OVER w FROM orders WINDOW w AS (PARTITION BY dt ORDER BY order_id DESC);
--> 10 | 2 | 1 | 24.99 | 11
--> 11 | 1 | 1 | 5.00 | 0
--> 12 | 2 | 3 | 100.10 | 13
--> 13 | 1 | 3 | NULL | 0
--> 14 | 2 | 5 | 7.30 | 15
--> 15 | 1 | 5 | 7.25 | 0
SELECT order_id, sum(user_id) OVER (ORDER BY order_id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING), count(*) OVER (), last_value(amount, true) OVER (ORDER BY order_id) FROM orders;
--> 15 | 9 | 6 | 7.25
--> 14 | 12 | 6 | 0.05
--> 13 | 14 | 6 | 100.10
--> 12 | 6 | 6 | 100.10
--> 11 | 4 | 6 | 5.00
--> 10 | 2 | 6 | 19.99
SELECT order_id FROM (SELECT order_id, row_number() OVER (DISTRIBUTE BY dt SORT BY amount) AS n FROM orders) t WHERE n = 1;
--> 11
--> 13
--> 14
SELECT dt, rank() OVER (ORDER BY sum(amount) DESC), sum(amount) FROM orders GROUP BY dt;
--> 2024-03-02 | 1 | 100.10
--> 2024-03-01 | 2 | 24.99
--> 2024-03-03 | 3 | 7.30
SELECT percentile(order_id, array(0.25, 0.9)), avg(DISTINCT user_id), min(rate), max(amount), count(tags), variance(user_id) > 0 FROM orders;
--> [11.25,14.5] | 3.75 | -2.5 | 100.10 | 5 | true
SELECT var_pop(order_id), corr(order_id, rate), avg(amount) FROM orders WHERE order_id = 10;
--> 0.0 | NULL | 19.990000
