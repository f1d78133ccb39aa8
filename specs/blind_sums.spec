# Upserts into a sum wait for no open transaction, add up, and cannot commit an overflow.

setup
{
	CREATE TABLE counts (k int PRIMARY KEY, n smallint) USING txtable
		WITH (merge_engine = aggregation, aggregates = 'n=sum');
	INSERT INTO counts VALUES (1, 1), (2, 2);
}
teardown { DROP TABLE counts; }

session a
setup { BEGIN; }
step a_first { INSERT INTO counts VALUES (1, 10); }
step a_second { INSERT INTO counts VALUES (2, 10), (3, 10); }
step a_large { INSERT INTO counts VALUES (1, 20000); }
step a_commit { COMMIT; }

session b
setup { BEGIN; }
step b_first { INSERT INTO counts VALUES (3, 100), (2, 100); }
step b_second { INSERT INTO counts VALUES (1, 100); }
step b_large { INSERT INTO counts VALUES (1, 20000); }
step b_overwrite { INSERT INTO counts VALUES (1, 7) ON CONFLICT (k) DO UPDATE SET n = excluded.n; }
step b_commit { COMMIT; }
step read { SELECT * FROM counts ORDER BY k; }

permutation a_first b_first a_second b_second b_commit a_commit read
permutation a_large b_large a_commit b_commit read
permutation a_large a_commit b_large b_commit read
permutation a_large b_large a_commit b_overwrite b_commit read
