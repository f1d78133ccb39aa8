# Prepared transactions keep their rows, their locks and their versions over a restart and a crash.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('node', conf => ['max_prepared_transactions = 10']);

sub is_locked
{
	my ($statement) = @_;
	return $node->messages("SET lock_timeout = '50ms'; $statement") =~ /ERROR:  55P03/;
}

for my $how (qw(restart crash))
{
	$node->sql(<<~'END');
		CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (retention = '0');
		CREATE TABLE big (k int PRIMARY KEY, a int) USING txtable;
		INSERT INTO t SELECT g, 0 FROM generate_series(1, 10) g;
		INSERT INTO big SELECT g, 0 FROM generate_series(1, 100000) g;
		BEGIN; UPDATE t SET a = 1 WHERE k = 1; DELETE FROM t WHERE k = 2; PREPARE TRANSACTION 'tail';
		BEGIN; INSERT INTO t SELECT g, 1 FROM generate_series(101, 2100) g; PREPARE TRANSACTION 'files';
		BEGIN; INSERT INTO t SELECT g, 1 FROM generate_series(3001, 5000) g; PREPARE TRANSACTION 'doomed';
		BEGIN; SELECT FROM t WHERE k = 3 FOR SHARE; PREPARE TRANSACTION 'lock only';
		BEGIN; SELECT count(*) FROM (SELECT FROM big FOR UPDATE) s; PREPARE TRANSACTION 'many locks';
		BEGIN; SELECT txtable.create_tag('t', 'first'); PREPARE TRANSACTION 'tag';
		BEGIN; CREATE TABLE fresh USING txtable AS SELECT generate_series(1, 2000); PREPARE TRANSACTION 'create';
		UPDATE t SET a = 100 WHERE k = 4;
		END
	if ($how eq 'crash') { $node->crash; $node->start; }
	else                 { $node->restart; }
	$node->sql("SELECT txtable.compact('t'); SELECT txtable.expire('t')");

	is($node->sql("SELECT count(*), sum(a), txtable.latest_version('t') FROM t"),
		'10|100|1', "$how: prepared rows are hidden, and hold the latest version back");
	ok(is_locked($_), "$how: $_ waits")
	  for 'UPDATE t SET a = 2 WHERE k = 1', 'INSERT INTO t VALUES (1, 2)',
	  'SELECT FROM t WHERE k = 2 FOR KEY SHARE', 'DELETE FROM t WHERE k = 3',
	  'INSERT INTO t VALUES (101, 0) ON CONFLICT DO NOTHING', 'UPDATE big SET a = 1 WHERE k = 99999';
	is($node->messages("SET lock_timeout = '10s'; $_"), '', "$how: $_ does not wait")
	  for 'SELECT FROM t WHERE k = 3 FOR SHARE', 'SELECT FROM t WHERE k = 1 FOR KEY SHARE',
	  'UPDATE t SET a = 0 WHERE k = 5';

	my $waiter = $node->spawn('UPDATE t SET a = a + 10 WHERE k = 1');
	$node->wait_until("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'");
	$node->sql("COMMIT PREPARED '$_'") for 'files', 'lock only', 'many locks', 'tag', 'create', 'tail';
	$node->sql("ROLLBACK PREPARED 'doomed'");
	$waiter->{harness}->finish;

	$node->sql("SELECT txtable.compact('t'); SELECT txtable.expire('t')");
	is($node->sql('SELECT count(*), sum(a) FROM t'), '2009|2111', "$how: no update is lost");
	is($node->sql('SELECT count(*) FROM fresh'), '2000', "$how: the new table has its rows");
	is($node->sql("SELECT count(*) FROM txtable.version_as_of(NULL::t, txtable.tag_version('t', 'first'))"),
		'10', "$how: the tag has kept its version");
	is($node->messages('DELETE FROM t WHERE k = 3; DELETE FROM big WHERE k = 1'),
		'', "$how: the locks are gone");
	$node->has_no_orphans($how);
	$node->sql('DROP TABLE t, big, fresh');
}

$node->has_clean_log;
done_testing();
