# What is put off until COMMIT keeps the promises of the statement that it came from.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('node');
my ($host, $port) = ($node->host, $node->port);
my $connection = "host=$host port=$port dbname=postgres";

$node->sql(<<~"END");
	CREATE EXTENSION postgres_fdw;
	CREATE EXTENSION dblink;
	CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
	CREATE USER MAPPING FOR CURRENT_USER SERVER here;
	CREATE TABLE stored (n int);
	CREATE FOREIGN TABLE remote (n int) SERVER here OPTIONS (table_name 'stored');
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable;
	CREATE TABLE sums (k int PRIMARY KEY, n smallint) USING txtable
	  WITH (merge_engine = aggregation, aggregates = 'n=sum');
	INSERT INTO t VALUES (1, 0), (2, 0);

	-- Another session commits this.  dblink takes no part in our transaction.
	CREATE PROCEDURE meanwhile(statement text) LANGUAGE sql AS \$\$SELECT dblink_exec('$connection', statement)\$\$;

	CREATE TABLE deferring (n int);
	CREATE FUNCTION write_remotely() RETURNS trigger LANGUAGE plpgsql
	  AS 'BEGIN INSERT INTO remote VALUES (1); RETURN NULL; END';
	CREATE CONSTRAINT TRIGGER later AFTER INSERT ON deferring INITIALLY DEFERRED
	  FOR EACH ROW EXECUTE FUNCTION write_remotely();
	END

# Each runs in a new session, where postgres_fdw registers its callback at that very write.
my $ours = 'INSERT INTO t VALUES (1, 1)';
my $theirs = "CALL meanwhile('UPDATE t SET a = 2 WHERE k = 1')";
my %writes = (
	'before ours' => "INSERT INTO remote VALUES (1); $ours; $theirs",
	'after ours' => "$ours; $theirs; INSERT INTO remote VALUES (1)",
	'by COPY' => "$ours; $theirs; COPY remote FROM PROGRAM 'echo 1'",
	'by a deferred trigger' => "$ours; $theirs; INSERT INTO deferring VALUES (1)");
for my $when (sort keys %writes)
{
	like($node->messages("BEGIN ISOLATION LEVEL REPEATABLE READ; $writes{$when}; \\warn committing\nCOMMIT"),
		qr/committing.*ERROR:  40001/s, "a conflict fails the commit, with a remote write $when");
	is($node->sql('DELETE FROM stored RETURNING n'), '', 'and nothing is stored remotely');
}

like($node->messages(<<~'END'), qr/ERROR:  22003/, "a sum overflows in a procedure's commit");
	DO $$ BEGIN
	  INSERT INTO sums VALUES (1, 30000);
	  CALL meanwhile('INSERT INTO sums VALUES (1, 30000)');
	  INSERT INTO remote VALUES (1);
	  COMMIT;
	END $$
	END
is($node->sql('DELETE FROM stored RETURNING n'), '', 'and nothing is stored remotely');
is( $node->sql(<<~'END'), '3|3', 'both sides commit when nothing fails');
	DO $$ BEGIN
	  FOR i IN 1 .. 3 LOOP INSERT INTO t VALUES (2, i); INSERT INTO remote VALUES (i); COMMIT; END LOOP;
	END $$;
	SELECT a, (SELECT count(*) FROM stored) FROM t WHERE k = 2
	END

# A conflict with a write that has committed is raised by the statement, as on heap.
my @upserts = (
	'INSERT INTO t VALUES (9, 5), (1, 5)',
	'INSERT INTO t VALUES (1, 5) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a',
	"COPY t FROM PROGRAM 'echo 1,5' (FORMAT csv)",
	'INSERT INTO sums VALUES (1, 1)');
for my $level ('REPEATABLE READ', 'SERIALIZABLE')
{
	for my $upsert (@upserts)
	{
		like($node->messages(<<~"END"), qr/ERROR:  40001/, "$level: $upsert fails at once");
			BEGIN ISOLATION LEVEL $level;
			INSERT INTO t VALUES (2, 5);
			CALL meanwhile('UPDATE t SET a = 2 WHERE k = 1; INSERT INTO sums VALUES (1, 1)');
			$upsert;
			ROLLBACK
			END
	}
}

# The lock_timeout ends the test, should statement_timeout miss a wait.
my $limits = "SET lock_timeout = '20s'; SET statement_timeout = '300ms';";
my $timed_out = qr/ERROR:  57014: canceling statement due to statement timeout/;
my $rows = 'SELECT (SELECT sum(a) FROM t), (SELECT sum(n) FROM sums)';
my $before = $node->sql($rows);
my $holder = $node->hold('BEGIN; UPDATE t SET a = 7 WHERE k = 1; UPDATE sums SET n = 7');

is($node->messages("$limits BEGIN ISOLATION LEVEL REPEATABLE READ; $ours; ROLLBACK"),
	'', 'the statement does not wait for a write that is in flight');
like($node->messages("$limits $_"), $timed_out, "statement_timeout ends the wait of: $_")
  for $ours, "BEGIN; $ours; COMMIT", "BEGIN; $ours; PREPARE TRANSACTION 'never'", 'INSERT INTO sums VALUES (1, 1)',
  "DO 'BEGIN $ours; COMMIT; END'";
$node->pgbench('-n -t 1 -M extended', 2, [], [qr/statement timeout/], 'and of a commit at Sync',
	{ upsert => "SET lock_timeout = '20s';\nSET statement_timeout = '300ms';\n$ours;" });
$node->end_jobs($holder);

$node->sql("BEGIN; $ours; PREPARE TRANSACTION 'first'");
like($node->messages("$limits BEGIN ISOLATION LEVEL REPEATABLE READ; $ours; COMMIT"),
	$timed_out, 'and the wait for an earlier commit of the key');
$node->sql("ROLLBACK PREPARED 'first'");
is($node->sql($rows), $before, 'a commit that timed out stored nothing');

$node->sql("BEGIN; SELECT FROM t WHERE k = 1 FOR UPDATE; PREPARE TRANSACTION 'brief'");
my $waiter = $node->spawn(<<~"END");
	SET statement_timeout = '1h';
	INSERT INTO t VALUES (1, 8);
	SET statement_timeout = '100ms';
	SELECT pg_sleep(60);
	END
$node->wait_until("SELECT wait_event = 'transactionid' FROM pg_stat_activity WHERE application_name = '$waiter->{name}'");
$node->sql("COMMIT PREPARED 'brief'");
$waiter->{harness}->finish;
is($node->sql('SELECT a FROM t WHERE k = 1'), 8, 'a wait that ends in time commits');
like($waiter->{stderr}, qr/:4: $timed_out/, 'and the next statement has a timer of its own');

$node->has_clean_log;
done_testing();
