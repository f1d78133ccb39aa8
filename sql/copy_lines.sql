-- COPY's errors name the line of the row at fault, though rows are written in batches.
CREATE TABLE once (k int PRIMARY KEY) USING txtable WITH (merge_engine = strict);
COPY once FROM stdin;
1
1
2
3
\.
CREATE TABLE spans (k int PRIMARY KEY, low int, high int, CHECK (low < high)) USING txtable;
CREATE INDEX ON spans (low);
INSERT INTO spans VALUES (2, 0, 5);
COPY spans (k, low) FROM stdin;
1	9
2	9
3	9
\.
COPY spans (k, low) FROM stdin;
1	9
2	4
3	9
\.
SELECT * FROM spans ORDER BY k;
DROP TABLE once, spans;
