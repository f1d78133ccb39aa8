# txtable.compact shares a large table's buckets with helpers, and does not depend on them.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'txtable.enable_wait_points = on', 'autovacuum = off' ]);
my $helpers = "pg_stat_activity WHERE backend_type = 'txtable helper'";

$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int, b bytea) USING txtable WITH (auto_maintenance = off);
	CREATE TABLE twin (LIKE t);
	INSERT INTO twin SELECT k, 0, sha512(k::text::bytea) || sha512(int4send(k)) FROM generate_series(1, 70000) k;
	INSERT INTO t TABLE twin;
	END

# Stops a compaction when this many processes have each taken a bucket.
sub start_compaction
{
	my ($processes, $before) = @_;
	$node->sql('UPDATE t SET a = a + 1 WHERE k % 100 = 0; UPDATE twin SET a = a + 1 WHERE k % 100 = 0');

	my $holder = $node->hold("SELECT pg_advisory_lock(hashtext('compact-written'))");
	my $caller = $node->spawn("$before SELECT txtable.compact('t');");

	$node->wait_until("SELECT count(*) = $processes FROM pg_locks WHERE locktype = 'advisory' AND NOT granted");
	return ($holder, $caller);
}

sub finish_compaction
{
	my ($name, $holder, $caller) = @_;
	$node->end_jobs($holder);
	$caller->{harness}->finish;
	is($caller->{stderr}, '', "$name: it succeeds");
	is($node->sql("SELECT delta_files FROM txtable.table_status('t')"), 0, "$name: no delta is left");
	$node->wait_until("SELECT count(*) = 0 FROM $helpers");
	return;
}

my @jobs = start_compaction(2, '');
is($node->sql("SELECT count(*) FROM $helpers"), 1, 'one helper is enough for four buckets');
finish_compaction('with a helper', @jobs);
$node->is_sound('with a helper');

@jobs = start_compaction(4, "SET max_parallel_maintenance_workers = 8; SET txtable.base_file_size = '1MB';");
$node->sql("SELECT pg_terminate_backend(min(pid)) FROM $helpers");
finish_compaction('a helper is ended', @jobs);
is($node->sql("SELECT max(bytes) < 1800000 FROM txtable.files('t') WHERE current"),
	't', "helpers take the caller's file size");

for my $before ('SET max_parallel_maintenance_workers = 0;', 'SET max_parallel_workers = 0;',
	"SET lock_timeout = '1h';", 'BEGIN; SELECT pg_current_xact_id();')
{
	@jobs = start_compaction(1, $before);
	is($node->sql("SELECT count(*) FROM $helpers"), 0, "no helper after $before");
	finish_compaction($before, @jobs);
}

for my $way ([ 'cancel', '57014' ], [ 'terminate', '57P01' ])
{
	my ($verb, $state) = @$way;

	@jobs = start_compaction(2, '');
	$node->sql("SELECT pg_${verb}_backend(pid) FROM pg_stat_activity WHERE application_name = '$jobs[1]{name}'");
	$jobs[1]{harness}->finish;
	like($jobs[1]{stderr}, qr/$state/, "$verb the caller");
	$node->wait_until("SELECT count(*) = 0 FROM $helpers");
	$node->end_jobs($jobs[0]);
	$node->is_sound("$verb the caller");
	$node->has_no_orphans("$verb the caller");
}

is( $node->sql(<<~'END'), "\n0\n\n0", 'when the call returns, no helper holds a lock or keeps a file');
	ALTER TABLE t SET (retention = '0');
	SELECT txtable.compact('t');
	SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass;
	SELECT txtable.expire('t');
	SELECT count(*) FROM txtable.files('t') WHERE NOT current;
	END
$node->has_clean_log;

done_testing();
