-- pricing summary
SELECT returned, ship_mode, sum(quantity), sum(price), sum(price * (1 - discount)),
       sum(price * (1 - discount) * (1 + tax)), avg(quantity), avg(discount), count(*)
FROM item WHERE shipped <= '2024-08-01' GROUP BY returned, ship_mode ORDER BY returned, ship_mode;

-- largest unshipped sales
SELECT sale_id, sum(price * (1 - discount)) AS revenue, sold
FROM customer JOIN sale USING (customer_id) JOIN item USING (sale_id)
WHERE segment = 'building' AND sold < '2021-03-15' AND shipped > '2021-03-15'
GROUP BY sale_id, sold ORDER BY revenue DESC, sale_id LIMIT 10;

-- late sales by priority
SELECT priority, count(*) FROM sale
WHERE sold >= '2019-07-01' AND sold < '2019-10-01'
  AND EXISTS (SELECT 1 FROM item WHERE item.sale_id = sale.sale_id AND due < received)
GROUP BY priority ORDER BY priority;

-- revenue by nation
SELECT nation_name, sum(price * (1 - discount)) AS revenue
FROM nation JOIN customer USING (nation_id) JOIN sale USING (customer_id) JOIN item USING (sale_id)
WHERE region = 'Asia' AND sold >= '2020-01-01' AND sold < '2021-01-01'
GROUP BY nation_name ORDER BY nation_name;

-- cost of discounts
SELECT sum(price * discount) FROM item
WHERE shipped >= '2020-01-01' AND shipped < '2021-01-01'
  AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24;

-- customers who return most
SELECT customer_id, customer_name, nation_name, sum(price * (1 - discount)) AS lost
FROM nation JOIN customer USING (nation_id) JOIN sale USING (customer_id) JOIN item USING (sale_id)
WHERE sold >= '2019-10-01' AND sold < '2020-01-01' AND returned = 'R'
GROUP BY customer_id, customer_name, nation_name ORDER BY lost DESC, customer_id LIMIT 20;

-- late deliveries by mode
SELECT ship_mode, sum(CASE WHEN priority IN ('urgent', 'high') THEN 1 ELSE 0 END), count(*)
FROM sale JOIN item USING (sale_id)
WHERE ship_mode IN ('mail', 'ship') AND due < received AND shipped < due
  AND received >= '2020-01-01' AND received < '2021-01-01'
GROUP BY ship_mode ORDER BY ship_mode;

-- share of promotions
SELECT sum(CASE WHEN kind LIKE 'promo%' THEN price * (1 - discount) ELSE 0 END),
       sum(price * (1 - discount))
FROM item JOIN part USING (part_id) WHERE shipped >= '2021-09-01' AND shipped < '2021-10-01';

-- very large sales
SELECT customer_name, sale_id, sold, sum(quantity) AS total
FROM customer JOIN sale USING (customer_id) JOIN item USING (sale_id)
WHERE sale_id IN (SELECT sale_id FROM item GROUP BY sale_id HAVING sum(quantity) > 280)
GROUP BY customer_name, sale_id, sold ORDER BY total DESC, sale_id LIMIT 100;
