# A kept plan waits for a REINDEX, and then cannot read the index.  It says so, and a retry succeeds.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable;
	CREATE INDEX t_a ON t (a);
	INSERT INTO t VALUES (1, 10), (2, 20);
}
teardown { DROP TABLE t; }

session builder
setup { BEGIN; }
step no_tree	{ SET LOCAL txtable.real_indexes = off; }
step change		{ UPDATE t SET a = 30 - a; }
step reindex	{ REINDEX INDEX t_a; }
step commit		{ COMMIT; }

session reader
setup { SET enable_seqscan = off; PREPARE kept AS SELECT k FROM t WHERE a = 10; }
step read		{ EXECUTE kept; }
teardown { DEALLOCATE kept; }

permutation read no_tree reindex read commit read
permutation read change reindex read commit read
