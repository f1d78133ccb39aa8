# A concurrent build among prepared transactions keeps its entries, and its own flushes add none to wait for.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('node', conf => [ 'enable_seqscan = off', 'txtable.max_workers = 0' ]);
$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (retention = '0');
	INSERT INTO t VALUES (1, 10), (2, 20);
	BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'holds expiry back';
	END

sub wait_for_build
{
	my ($event) = @_;
	return $node->wait_until("SELECT wait_event = '$event' FROM pg_stat_activity WHERE query LIKE 'CREATE INDEX%'");
}

sub prepare_and_pass
{
	my ($key) = @_;
	return $node->sql(<<~"END");
		BEGIN; INSERT INTO t VALUES ($key, $key * 10); PREPARE TRANSACTION '$key';
		INSERT INTO t VALUES ($key + 1, $key * 10 + 10);
		END
}

# The build waits for the second lock once writers keep the index up, and before it reads the table.
my $first = $node->hold('BEGIN; LOCK t IN ROW EXCLUSIVE MODE');
my $build = $node->spawn('CREATE INDEX CONCURRENTLY t_a ON t (a)');
wait_for_build('virtualxid');
my $second = $node->hold('BEGIN; LOCK t IN ROW EXCLUSIVE MODE');
$node->end_jobs($first);
$node->wait_until("SELECT indisready FROM pg_index WHERE indexrelid = 't_a'::regclass");
wait_for_build('virtualxid');

prepare_and_pass(3);
$node->end_jobs($second);
wait_for_build('transactionid');
prepare_and_pass(5);
$node->sql("COMMIT PREPARED '3'");
$node->wait_until("SELECT indisvalid FROM pg_index WHERE indexrelid = 't_a'::regclass");
$build->{harness}->finish;
is($build->{stderr}, '', 'the build does not wait for a transaction that was prepared after it began');

# The base that compaction makes lacks the prepared rows, and is dropped once they are committed.
my $read = 'SELECT array_agg(k ORDER BY k) FROM t WHERE a > 0';
$node->sql("SELECT txtable.$_('t')") for qw(compact expire);
$node->sql("COMMIT PREPARED '5'");
like($node->sql("EXPLAIN $read"), qr/Index Name: t_a/, 'the index is read');
is($node->sql($read), '{1,2,3,4,5,6}', 'it has every row once they are committed');
$node->sql("SELECT txtable.flush('t')");
is($node->sql($read), '{1,2,3,4,5,6}', 'and after the next flush');
is($node->sql("SELECT * FROM txtable.verify('t')"), '', 'it is sound');

$node->has_clean_log;
done_testing();
