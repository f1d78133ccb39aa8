-- views and visitors by day
SELECT EventDate, count(*), count(DISTINCT UserID), count(*) FILTER (WHERE IsRefresh = 1)
FROM hits GROUP BY EventDate ORDER BY EventDate;

-- the latest twenty downloads
SELECT EventTime, CounterID, URL, Title FROM hits WHERE IsDownload = 1
ORDER BY EventTime DESC LIMIT 20;

-- window sizes by device
SELECT CASE WHEN MobilePhone > 0 THEN 'phone' WHEN ResolutionWidth < 1400 THEN 'laptop'
            ELSE 'desktop' END AS device,
       avg(WindowClientWidth * 1.0 / WindowClientHeight), stddev_samp(WindowClientWidth),
       corr(ResolutionWidth, WindowClientWidth)
FROM hits GROUP BY device ORDER BY device;

-- hosts that send most visitors
SELECT split_part(Referer, '/', 3) AS host, count(*) AS views FROM hits WHERE Referer <> ''
GROUP BY host ORDER BY views DESC LIMIT 15;

-- titles that mention a word, in any case
SELECT CounterID, count(*) AS views FROM hits WHERE Title ILIKE '%SolKar%'
GROUP BY CounterID ORDER BY views DESC LIMIT 15;

-- long identifiers in addresses
SELECT count(*), max(length(URL)) FROM hits WHERE URL ~ '^https://.*[?&]id=[0-9]{10,}&.*$';

-- traffic by source and weekday, with subtotals
SELECT TraficSourceID, extract(isodow FROM EventDate) AS weekday, count(*), sum(IsLink)
FROM hits GROUP BY ROLLUP (TraficSourceID, extract(isodow FROM EventDate)) ORDER BY 1, 2;

-- visitors by their number of active days
SELECT days, count(*)
FROM (SELECT count(DISTINCT EventDate) AS days FROM hits GROUP BY UserID) visitors
GROUP BY days ORDER BY days;

-- the three best pages of large sites
WITH pages AS (
    SELECT CounterID, URLHash, count(*) AS views FROM hits GROUP BY CounterID, URLHash),
ranked AS (
    SELECT *, rank() OVER (PARTITION BY CounterID ORDER BY views DESC) AS place
    FROM pages WHERE views >= 50)
SELECT CounterID, URLHash, views FROM ranked WHERE place <= 3 ORDER BY CounterID, views DESC;

-- visitors who came back in the next week
WITH weeks AS (SELECT DISTINCT UserID, extract(week FROM EventDate)::int AS week FROM hits)
SELECT this.week, count(*), count(later.UserID)
FROM weeks this LEFT JOIN weeks later ON later.UserID = this.UserID AND later.week = this.week + 1
GROUP BY this.week ORDER BY this.week;

-- downloads by visitors who never searched
SELECT RegionID, count(*) AS downloads FROM hits d
WHERE IsDownload = 1
  AND NOT EXISTS (SELECT 1 FROM hits s WHERE s.UserID = d.UserID AND s.SearchPhrase <> '')
GROUP BY RegionID ORDER BY downloads DESC LIMIT 10;

-- seconds between a visitor's views of one site
SELECT count(gap), avg(gap), percentile_disc(0.9) WITHIN GROUP (ORDER BY gap)
FROM (SELECT extract(epoch FROM EventTime - lag(EventTime) OVER visits)::int AS gap
      FROM hits WHERE CounterID = 137
      WINDOW visits AS (PARTITION BY UserID ORDER BY EventTime)) gaps;
