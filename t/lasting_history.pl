# History, tags and streams outlast new buckets and wider types: across crashes, on a standby, under
# load, and in bounded memory.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('primary', conf => ['txtable.enable_wait_points = on']);
$node->create_twins;
$node->sql(slurp_file("$Txtable::Node::lib/../../sql/include/past.sql"));
$node->sql(<<~'END');
	CREATE INDEX ON t (a);
	SELECT txtable.create_tag('t', 'first', 1), txtable.create_stream('t', 's', true);
	SELECT change(4, 400);
	END
$node->backup('base');
my $standby = $node->restore('standby', 'base', has_streaming => 1, conf => ['hot_standby_feedback = on']);
my $past = "SELECT * FROM past('t') ORDER BY 1, 2";

sub both_have
{
	my ($expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$node->wait_for_catchup($standby);
	is($_->sql($past), $expected, $_->name . ": $name") for $node, $standby;
	return;
}

# Returns the session that holds the statement up at the wait point, and the statement's job.
sub run_until
{
	my ($point, $statement) = @_;
	my $holder = $node->hold("SELECT pg_advisory_lock(hashtext('$point'))");
	my $job = $node->spawn($statement);

	$node->wait_until("SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted");
	return ($holder, $job);
}

my $seed = 4;
for my $change ('SET (buckets = 5)', 'ALTER k TYPE bigint', 'SET (buckets = 2), ALTER a TYPE bigint')
{
	my $before = $node->sql($past);
	my @jobs = run_until('rewrite-copied', "ALTER TABLE t $change");

	$node->sql('SELECT pg_current_xact_id(), pg_switch_wal()');
	$node->crash;
	$_->{harness}->kill_kill for @jobs;
	$node->start;
	is($node->sql($past), $before, "$change: a crash in the middle");

	$node->sql("BEGIN; ALTER TABLE t $change; PREPARE TRANSACTION 'change'");
	$node->crash;
	$node->start;
	$node->sql("COMMIT PREPARED 'change'");
	both_have($before, "$change: a crash after it was prepared");
	$node->sql('SELECT change(' . ++$seed . ', 10); CALL remember()');
}
$node->is_sound('after the crashes');

# Maintenance has passed both commits, and has yet to learn how they ended.
$node->sql(<<~'END');
	BEGIN; SELECT change(8, 400, 1); PREPARE TRANSACTION 'commits';
	BEGIN; SELECT change(9, 400, 2); PREPARE TRANSACTION 'aborts';
	SELECT change(10, 10), txtable.compact('t');
	SELECT txtable.compact('t');
	COMMIT PREPARED 'commits';
	ROLLBACK PREPARED 'aborts';
	END
like($node->sql("SELECT keeps_past('t', 'ALTER TABLE t SET (buckets = 3)')"), qr/1 tags, 1 streams/, 'undecided commits');

# The sort's runs are not in the WAL.
$node->sql(<<~'END');
	CREATE TABLE large (k int PRIMARY KEY, v text) USING txtable WITH (buckets = 1, auto_maintenance = off);
	INSERT INTO large SELECT k, repeat(md5(k::text), 30) FROM generate_series(1, 20000) k;
	UPDATE large SET v = lower(v) || '!' WHERE k % 2 = 0;
	END
my $large = "SELECT * FROM past('large') ORDER BY 1, 2";
my $expected = $node->sql($large);
my ($holder, $job) = run_until('rewrite-sorting', "SET maintenance_work_mem = '1MB'; ALTER TABLE large SET (buckets = 2)");
$node->sql('SELECT pg_log_backend_memory_contexts(pid) FROM pg_locks WHERE NOT granted');
$node->wait_for_log(qr/Grand total/);
my ($total) = slurp_file($node->logfile) =~ /Grand total: (\d+) bytes/;
cmp_ok($total, '<', 12_000_000, 'the sort does not hold all 29 MB of records');
$node->end_jobs($holder);
$job->{harness}->finish;
is($job->{stderr}, '', 'and it ends well');
$node->crash;
$node->start;
$node->wait_for_catchup($standby);
is($_->sql($large), $expected, $_->name . ': a table larger than memory') for $node, $standby;

my $reader = $standby->background_psql('postgres');
my $rows = "SELECT digest_of('TABLE t')";
my $seen = $standby->sql($rows);
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->sql('SELECT change(11, 400); ALTER TABLE t SET (buckets = 4)');
$node->wait_for_catchup($standby);
is($reader->query_safe($rows), $seen, "a standby's old snapshot sees what it saw");
$reader->quit;

# A consumer's copy must come out right, however the stream's reads fall between the changes.
$node->sql(<<~'END');
	ALTER TABLE t SET (auto_maintenance = on);
	CREATE TABLE total AS SELECT 0::numeric AS sum, 0::bigint AS count;
	CREATE PROCEDURE consume() LANGUAGE sql AS $$
		UPDATE total SET (sum, count) = (SELECT total.sum + coalesce(sum(coalesce((new_row).a, 0) - coalesce((old_row).a, 0)), 0),
			total.count + count((new_row).k) - count((old_row).k) FROM txtable.read_stream(NULL::t, 's')) $$;
	END
$node->run_clients(
	'under load', '--transactions=25',
	'write@6' => "\\set seed random(100, 100000)\n\\set size random(1, 60)\nSELECT change(:seed, :size, :client_id);",
	'consume@2' => 'BEGIN; LOCK total; CALL consume(); COMMIT;',
	'buckets@1' => "\\set buckets random(1, 6)\nALTER TABLE t SET (buckets = :buckets);");
$node->sql('CALL consume()');
is($node->sql('TABLE total'), $node->sql('SELECT sum(a), count(*) FROM twin'), 'the stream has lost nothing');
both_have($node->sql($past), 'at the end');
$node->is_sound('at the end');
$node->has_history('at the end');
$node->has_no_orphans('at the end');

$_->has_clean_log for $node, $standby;
done_testing();
