-- overall delay
SELECT count(*), avg(delay), min(delay), max(delay) FROM flights;

-- busiest airports
SELECT origin, count(*) AS n FROM flights GROUP BY origin ORDER BY n DESC, origin LIMIT 10;

-- delay by month
SELECT date_trunc('month', date) AS month, count(*), avg(delay) FROM flights GROUP BY 1 ORDER BY 1;

-- delay by hour of the day
SELECT extract(hour FROM date) AS hour, avg(delay) FROM flights GROUP BY 1 ORDER BY 1;

-- routes most often late
SELECT origin, destination, count(*) FILTER (WHERE delay > 15) AS late, count(*) FROM flights
GROUP BY origin, destination ORDER BY late DESC, origin, destination LIMIT 10;

-- one route, day by day
SELECT date_trunc('day', date) AS day, count(*), max(delay) FROM flights
WHERE origin = 'SFO' AND destination = 'LAX' GROUP BY 1 ORDER BY 1;

-- one week at three hubs
SELECT origin, count(*), avg(delay) FROM flights
WHERE date >= '2001-01-08' AND date < '2001-01-15' AND origin IN ('ORD', 'ATL', 'DFW')
GROUP BY origin ORDER BY origin;

-- long flights that came early
SELECT count(*), sum(distance) FROM flights WHERE distance > 2000 AND delay < 0;

-- the ten worst delays
SELECT id, date, origin, destination, delay FROM flights ORDER BY delay DESC, id LIMIT 10;

-- destinations served from each airport
SELECT origin, count(DISTINCT destination) AS n FROM flights
GROUP BY origin ORDER BY n DESC, origin LIMIT 10;
