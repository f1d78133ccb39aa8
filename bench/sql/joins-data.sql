-- Each comment gives a table's name, key and columns, and the query under it makes its rows.

-- nation | nation_id | nation_id int, nation_name text, region text
SELECT k, 'nation ' || chr(65 + k), ('{Africa,America,Asia,Europe,Oceania}'::text[])[1 + k % 5]
FROM generate_series(0, 24) k;

-- customer | customer_id | customer_id int, customer_name text, nation_id int, segment text, balance numeric(12,2)
SELECT k, 'customer ' || k, h(k, 1) % 25,
       ('{cars,building,furniture,household,machinery}'::text[])[1 + h(k, 2) % 5],
       (h(k, 3) % 1000000) * 0.01
FROM generate_series(1, :customers) k;

-- part | part_id | part_id int, brand text, kind text, size int
SELECT k, 'brand ' || h(k, 4) % 25,
       ('{promo,standard,small,medium,large,economy}'::text[])[1 + h(k, 5) % 6] || ' ' ||
       ('{tin,nickel,brass,steel,copper}'::text[])[1 + h(k, 6) % 5],
       1 + h(k, 7) % 50
FROM generate_series(1, :parts) k;

-- sale | sale_id | sale_id bigint, customer_id int, sold date, priority text, remark text
SELECT k, 1 + h(k, 8) % :customers, date '2018-01-01' + (h(k, 9) % 2400)::int,
       ('{urgent,high,medium,low,none}'::text[])[1 + h(k, 10) % 5],
       word(h(k, 11)) || ' ' || word(h(k, 12)) || ' ' || word(h(k, 13))
FROM generate_series(1, :sales) k;

-- item | sale_id, line | sale_id bigint, line int, part_id int, quantity int, price numeric(12,2), discount numeric(4,2), tax numeric(4,2), returned text, shipped date, due date, received date, ship_mode text
SELECT k, line, 1 + h(n, 14) % :parts, 1 + h(n, 15) % 50, (90000 + h(n, 16) % 9000000) * 0.01,
       h(n, 17) % 11 * 0.01, h(n, 18) % 9 * 0.01, ('{A,N,N,R}'::text[])[1 + h(n, 19) % 4],
       shipped, sold + (30 + h(n, 20) % 60)::int, shipped + (1 + h(n, 21) % 30)::int,
       ('{air,rail,ship,truck,mail,courier,pickup}'::text[])[1 + h(n, 22) % 7]
FROM generate_series(1, :sales) k, generate_series(1, 1 + h(k, 23) % 7) line,
     LATERAL (SELECT k * 8 + line AS n, date '2018-01-01' + (h(k, 9) % 2400)::int AS sold) sale,
     LATERAL (SELECT sold + (1 + h(n, 24) % 120)::int AS shipped) shipment;
