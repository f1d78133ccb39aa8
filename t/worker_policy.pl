# What the workers do for readers, and how they keep down what is written.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ "txtable.naptime = '30ms'", 'max_parallel_workers_per_gather = 0', 'autovacuum = off' ]);

sub deltas
{
	my ($table) = @_;
	return "(SELECT count(*) FROM txtable.files('$table') WHERE current AND kind = 'delta')";
}

# The deltas stay under 1/32 of a base of over 1 MB, which even an idle table is left with.
$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a bigint, b int) USING txtable WITH (buckets = 1);
	INSERT INTO t SELECT k, hashint8extended(k, 0), 0 FROM generate_series(1, 200000) k;
	SELECT txtable.compact('t');
	INSERT INTO t SELECT generate_series(1, 200000, 100), 0, 1;
	SELECT txtable.flush('t');
	END

# A scan would make the maps itself, so this waits for the worker instead of asking again.
sub finds_maps_made
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$node->wait_until(<<~'END');
		SELECT unflushed_commits = 0 AND status IN ('idle', 'scheduled')
			AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'txtable worker')
		FROM txtable.tables WHERE tablename = 't'
		END
	my $plan = $node->sql('EXPLAIN ANALYZE SELECT sum(b) FROM t');
	return ok($plan =~ /Survivor Maps Reused/ && $plan !~ /Survivor Maps Built/, $name) || diag($plan);
}

# The sweep of the first round shows that it has begun.
$node->stop;
my ($directory) = grep { -d } glob $node->data_dir . '/txtable/*/*';
my $orphan = "$directory/delta-0000-0-0000000000000001";
append_to_file($orphan, 'x');
$node->start;
$node->eventually('the sweep', sub { !-e $orphan });
finds_maps_made('the first round after a restart makes the survivor maps');

$node->sql('INSERT INTO t SELECT generate_series(2, 200000, 100), 0, 1');
finds_maps_made('a table that is scanned gets them for its new files');
is($node->sql('SELECT sum(b), ' . deltas('t') . ' FROM t'), '4000|2', 'they are right, and a few scans leave the deltas');

# Each scan passes 4,000 dead records, and 200,000 rows are worth 128 times as many.
$node->sql('DO $$ BEGIN FOR i IN 1 .. 6500 LOOP PERFORM count(*) FROM t; END LOOP; END $$');
ok($node->poll_query_until('postgres', 'SELECT ' . deltas('t') . ' = 0'), 'many scans ask for compaction');

# With every bucket at 28% of its base, compacting one brings the table under a quarter.
$node->configure("txtable.naptime = '1min'", 'txtable.max_workers = 1');
$node->restart;
$node->sql(<<~'END');
	CREATE TEMP TABLE s (k int PRIMARY KEY, a bigint) USING txtable;
	INSERT INTO s SELECT k, hashint8extended(k, 0) FROM generate_series(1, 200000) k;
	SELECT txtable.compact('s');
	INSERT INTO s SELECT generate_series(1, 56000), 1;
	INSERT INTO s VALUES (1, 2);
	CREATE TABLE left_over USING heap AS
		SELECT count(DISTINCT bucket) FROM txtable.files('s') WHERE current AND kind = 'delta' AND rows > 1;
	END
is($node->sql('TABLE left_over'), 3, 'buckets fall out of step');

# Neither the size nor the age of this tail makes a flush due.
$node->sql(<<~'END');
	CREATE TABLE small (k int PRIMARY KEY) USING txtable;
	SET synchronous_commit = off;
	DO $$ BEGIN FOR k IN 1 .. 5000 LOOP INSERT INTO small VALUES (k); COMMIT; END LOOP; END $$;
	SELECT FROM small WHERE k = 1;
	END
my $unflushed = "SELECT unflushed_commits FROM txtable.tables WHERE tablename = 'small'";
cmp_ok($node->sql($unflushed), '>', 4096, 'a connection that saw the tail grow leaves it');
is($node->sql('SELECT k FROM small WHERE k = 77'), 77, 'a new connection reads it');
ok($node->poll_query_until('postgres', $unflushed, '0'), 'and has it flushed');

# Rows in the tail take less WAL than memory, and come back after a crash.
$node->sql('CREATE TABLE w (k int PRIMARY KEY, a text) USING txtable; INSERT INTO w VALUES (0)');
my $start = $node->lsn('insert');
$node->sql("SET txtable.tail_limit = '256kB'; INSERT INTO w SELECT k, 'row ' || k FROM generate_series(1, 3000) k");
is($node->sql("SELECT pg_current_wal_insert_lsn() - '$start' < tail_bytes / 2 FROM txtable.table_status('w')"),
	't', 'a large commit to the tail is compressed in the WAL');
$node->crash;
$node->start;
is($node->sql("SELECT count(*) FROM w WHERE a = 'row ' || k"), 3000, 'and replayed');

$node->sql(<<~'END');
	CREATE TABLE mirror (k int PRIMARY KEY, v int, gone bool) USING txtable
	  WITH (merge_engine = versioned, version_column = v, delete_column = gone, retention = '1 second');
	INSERT INTO mirror SELECT k, 1, k > 10 FROM generate_series(1, 1000) k;
	SELECT txtable.compact('mirror');
	END
$node->wait_until("SELECT sum(rows) = 10 FROM txtable.files('mirror')");
is($node->sql('SELECT count(*) FROM mirror'), 10, 'lapsed deletes give their space back, with no further write');

$node->has_clean_log;
done_testing();
