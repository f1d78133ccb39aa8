# Exported snapshots, and key locks when there are too many to hold one by one.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('node', conf => ['txtable.max_key_locks = 400']);

sub waits
{
	my ($statements) = @_;
	return scalar($node->messages("SET lock_timeout = '50ms'; $statements") =~ /ERROR:  55P03/);
}

$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (retention = '0');
	INSERT INTO t SELECT g, 1 FROM generate_series(1, 5000) g;
	END

# The exporter has not read the table, and its own writes are not part of the snapshot.
my $exporter = $node->hold(<<~'END');
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	INSERT INTO t VALUES (0, 1);
	SELECT pg_export_snapshot()
	END
my $snapshot = $node->sql("SELECT pg_ls_dir('pg_snapshots')");
$node->sql("UPDATE t SET a = a + 1; SELECT txtable.compact('t'); SELECT txtable.expire('t')") for 1 .. 2;
my $import = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot';";
is($node->sql("$import SELECT count(*), sum(a), txtable.latest_version('t') FROM t"),
	'5000|5000|1', 'an imported snapshot reads what has been compacted and has expired since');
like($node->messages("$import DELETE FROM t WHERE k = 1"), qr/ERROR:  40001/, 'and is the second writer');
$node->end_jobs($exporter);

my $few = $node->hold('BEGIN; UPDATE t SET a = 0 WHERE k = 4000');
my $spilled = "SET txtable.write_buffer = '64kB'; INSERT INTO t SELECT g, 3 FROM generate_series";
ok(waits("$spilled(1, 5000) g"), 'a spilled INSERT waits for a lock on one of its keys');
ok(!waits("$spilled(1, 3999) g"), 'but for no other');
ok(waits('UPDATE t SET a = 0'), 'so does an UPDATE that has gone on to lock the whole table');

my $many = $node->hold('BEGIN; UPDATE t SET a = 0 WHERE k <= 1000');
ok(waits($_), "$_ waits for a transaction with too many locks")
  for 'UPDATE t SET a = 9 WHERE k = 1000', 'INSERT INTO t VALUES (1000, 9)';
is($node->sql('SELECT sum(a) FROM t'), '15000', 'readers do not');
$node->end_jobs($few, $many);

# A prepared transaction stores its locks, 16 bytes each, so the size of its entry counts them.
$node->sql(<<~"END") for qw(plain upgraded);
	CREATE TABLE $_ (k int PRIMARY KEY) USING txtable WITH (auto_maintenance = off);
	INSERT INTO $_ SELECT generate_series(1, 100);
	END
$node->sql(<<~'END');
	BEGIN;
	SELECT count(*) FROM (SELECT FROM upgraded FOR UPDATE) s;
	DELETE FROM upgraded;
	DELETE FROM plain;
	PREPARE TRANSACTION 'locks';
	END
is($node->sql("SELECT max(tail_bytes) - min(tail_bytes) FROM txtable.tables WHERE tablename <> 't'"),
	16, 'writing to keys that were locked one by one takes a single lock on the whole table');
$node->sql("ROLLBACK PREPARED 'locks'");

my $undone = $node->hold('BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s');
is($node->messages("SET lock_timeout = '60s'; UPDATE t SET a = a + 1"),
	'', 'a savepoint gives the whole table back');
$node->end_jobs($undone);
is($node->sql('SELECT sum(a) FROM t'), '20000', 'only committed updates count');

$node->has_clean_log;
done_testing();
