# An old SERIALIZABLE transaction pays for later commits once, and still meets its conflicts.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('node');
my $connection = 'host=' . $node->host . ' port=' . $node->port . ' dbname=postgres';

$node->sql(<<~"END");
	CREATE EXTENSION dblink;
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (auto_maintenance = off);
	INSERT INTO t SELECT generate_series(1, 100), 0;
	CREATE TABLE other (a int);

	CREATE PROCEDURE meanwhile(statement text) LANGUAGE sql AS \$\$SELECT dblink_exec('$connection', statement)\$\$;
	CREATE PROCEDURE churn(commits int) LANGUAGE plpgsql AS \$\$
	BEGIN
	  FOR i IN 1 .. commits LOOP
	    INSERT INTO t VALUES (50 + i % 50, i);
	    COMMIT;
	    IF i % 1000 = 0 THEN PERFORM txtable.flush('t'); END IF;
	  END LOOP;
	END \$\$;
	CREATE FUNCTION pages_read(query text) RETURNS int LANGUAGE plpgsql AS \$\$
	DECLARE plan json;
	BEGIN
	  EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
	  RETURN (plan -> 0 -> 'Plan' ->> 'Shared Hit Blocks')::int + (plan -> 0 -> 'Plan' ->> 'Shared Read Blocks')::int;
	END \$\$;
	END

# The record of commits is in the table's pages, so the pages read count how much of it is walked.
my ($first_scan, $next_scan, $lookup) = split /\n/, $node->sql(<<~'END');
	BEGIN ISOLATION LEVEL SERIALIZABLE;
	SELECT FROM t WHERE k = 2 \g /dev/null
	CALL meanwhile('UPDATE t SET a = 1 WHERE k = 1');
	CALL meanwhile('CALL churn(40000)');
	SELECT FROM t WHERE k = 2 \g /dev/null
	SELECT pages_read('SELECT a FROM t WHERE k = 1') AS lookup \gset
	SELECT pages_read('SELECT sum(a) FROM t');
	SELECT pages_read('SELECT sum(a) FROM t');
	SELECT :lookup;
	END
cmp_ok($first_scan, '>', 40, 'the first scan reports every later commit');
cmp_ok($next_scan, '<', $first_scan / 4, 'the next does not report them again');
cmp_ok($lookup, '<', $first_scan / 4, "a lookup reports only its key's");

# Write skew, in which the other side's commit lies among many that do not matter.
for my $read ('SELECT a FROM t WHERE k = 1', 'SELECT sum(a) FROM t')
{
	for my $after (0, 2000)
	{
		like($node->messages(<<~"END"), qr/ERROR:  40001/, "$read meets a writer that $after commits followed");
			BEGIN ISOLATION LEVEL SERIALIZABLE;
			SELECT FROM t WHERE k = 2;
			CALL meanwhile('UPDATE t SET a = 2 WHERE k = 1');
			CALL meanwhile('CALL churn(2000)');
			CALL meanwhile('BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM other; INSERT INTO t VALUES (1, 3); COMMIT');
			CALL meanwhile('CALL churn($after)');
			SAVEPOINT s;
			$read;
			ROLLBACK TO s;
			INSERT INTO other VALUES (1);
			COMMIT;
			END
	}
}

# A foreign key's check scans with a later snapshot, which sees the other side's commit.
$node->sql(<<~'END');
	CREATE TABLE parent (k int PRIMARY KEY);
	INSERT INTO parent VALUES (1), (2);
	CREATE TABLE child (k int PRIMARY KEY, parent int REFERENCES parent) USING txtable;
	END
like($node->messages(<<~'END'), qr/ERROR:  40001/, "a scan meets a writer that a foreign key's check saw");
	BEGIN ISOLATION LEVEL SERIALIZABLE;
	SELECT;
	CALL meanwhile('BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM other; INSERT INTO child VALUES (1, 1); COMMIT');
	CALL meanwhile('BEGIN; INSERT INTO child VALUES (2, 1); PREPARE TRANSACTION ''in flight''');
	DELETE FROM parent WHERE k = 2;
	SELECT count(*) FROM child;
	INSERT INTO other VALUES (1);
	COMMIT;
	END
$node->sql("ROLLBACK PREPARED 'in flight'");

$node->has_clean_log;
done_testing();
