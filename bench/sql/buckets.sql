-- bucket-local join
SELECT method, count(*), sum(qty), sum(fee) FROM orders JOIN payments USING (id)
GROUP BY method ORDER BY method;

-- GROUP BY on the key
SELECT count(*), max(total) FROM (SELECT id, sum(qty) AS total FROM orders GROUP BY id) totals;
