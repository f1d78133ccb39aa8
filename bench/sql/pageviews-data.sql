-- Page views, made by DuckDB:  duckdb -cmd 'SET VARIABLE n = 5000000' < pageviews-data.sql > hits.csv
-- The values are skewed, many texts are empty, and the rows come in key order.  The names of the columns, and a few
-- of their values, are those that ClickBench's queries ask for, so that these can run on it too.
CREATE MACRO h(x, salt) AS (hash(hash(x) // 4 + hash(salt) // 4) >> 1)::bigint;
CREATE MACRO unit(x, salt) AS (h(x, salt) % 1000003) / 1000003;
CREATE MACRO skew(x, salt, size, lean) AS floor(size * pow((h(x, salt) % 2000000011) / 2000000011, lean))::bigint;
CREATE MACRO syllable(x) AS substr('bakedilomunareposituvazeschtriplagonderminsolkarfexy', 1 + x % 50, 2 + x % 2);
SET VARIABLE vocabulary = (SELECT list(syllable(h(x, 1)) || syllable(h(x, 2)) || if(x % 3 = 0, '', syllable(h(x, 3))) ORDER BY x) FROM range(50000) r(x));
CREATE MACRO word(x) AS getvariable('vocabulary')[1 + x % 50000];
CREATE MACRO words(x, most, glue) AS
  array_to_string(list_transform(range(2 + h(x, 4) % most), lambda i: word(skew(x * 16 + i, 5, 50000, 3))), glue);
CREATE MACRO address(site, page) AS
  if(site % 4 = 0, 'https://www.', 'http://') || if(page % 5000 = 77, 'google', word(site + 60000)) || if(site % 3 = 0, '.com/', '.ru/')
  || words(page, 5, '/') || if(page % 2 = 0, '?id=' || page || '&from=' || word(page % 999), '.html');

COPY (
  WITH visits AS (
    SELECT i, skew(i // 3, 10, getvariable('n') // 4, 2) AS visitor, skew(i // 3, 11, 6500, 6) AS rank,
           timestamp '2013-07-01' + to_seconds(h(i // 3, 12) % 2678000 + i % 3 * 40) AS moment, unit(i, 13) < 0.13 AS searched
    FROM range(getvariable('n')) r(i)),
  pages AS (
    SELECT *, if(rank = 5, 62, 100 + rank * 37) AS site, rank * 10000000 + skew(i, 14, getvariable('n') // 4 // (1 + rank), 5) AS page,
           skew(i, 15, getvariable('n') // 3, 4) AS origin
    FROM visits)
  SELECT h(i, 20), site, moment::date, moment, h(visitor, 21), (h(visitor // 2, 22) % 4294967296 - 2147483648), skew(visitor, 23, 9000, 8),
    address(site, page), if(unit(i, 24) < 0.19, '', address(skew(origin, 25, 30000, 7), origin)),
    if(unit(page, 26) < 0.15, '', words(page // 2, 14, ' ') || if(page % 900 = 9, ' - Google', '')),
    if(searched, words(skew(i, 27, getvariable('n') // 8, 2), 5, ' '), ''), if(searched, 1 + skew(i, 28, 90, 6), 0),
    if(unit(i, 29) < 0.0063, 1 + skew(i, 30, 18, 3), 0), skew(i // 3, 31, 10, 2) - 1,
    if(unit(visitor, 32) < 0.056, 1 + skew(visitor, 33, 40, 4), 0), if(unit(visitor, 32) < 0.056, word(skew(visitor, 33, 165, 5)), ''),
    1024 + 8 * skew(visitor, 34, 200, 3), 800 + skew(visitor, 35, 1100, 2), 400 + skew(visitor, 36, 700, 2),
    (unit(i, 37) < 0.07)::int, (unit(i, 38) < 0.07)::int, (unit(i, 39) < 0.005)::int, (unit(i, 40) < 0.1)::int,
    if(site = 62 AND page % 7 = 0, 2868770270353813622, h(page, 41)), if(origin % 8 = 0, 3594120000172545465, h(origin, 42))
  FROM pages ORDER BY 2, 3, 5, 4, 1
) TO '/dev/stdout' (FORMAT csv, HEADER false);
