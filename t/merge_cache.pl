# Scans give the same answers while survivor maps push each other out, and with none kept at all.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ 'txtable.merge_cache = 24kB', 'txtable.tail_limit = 0' ]);

# The base's map takes 3 kB and more, and each delta's 1 kB.
$node->sql(<<~'END');
	CREATE TABLE m (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 1, auto_maintenance = off);
	INSERT INTO m SELECT generate_series(1, 16000), 0;
	SELECT txtable.compact('m');
	END
my @versions;
for my $step (2 .. 9)
{
	$node->sql("INSERT INTO m SELECT generate_series(1, 16000, 10 * $step), $step");
	push @versions, $node->sql("SELECT txtable.latest_version('m')");
}

sub query
{
	return "SELECT count(*), sum(k * a) FROM txtable.version_as_of(NULL::m, $versions[$_[0]])";
}

sub check_versions
{
	my ($name) = @_;
	my (@got, @expected);
	for my $i (0 .. $#versions, reverse 0 .. $#versions)
	{
		push @got, $node->sql(query($i));
		push @expected, $node->sql(<<~"END");
			SELECT count(*), sum(k * (SELECT max(s) FROM generate_series(2, $i + 2) s WHERE k % (10 * s) = 1))
			FROM generate_series(1, 16000) k
			END
	}
	is_deeply(\@got, \@expected, $name);
	return;
}

check_versions('answers with a small cache');
like($node->sql('EXPLAIN ANALYZE ' . query(0)), qr/Survivor Maps Reused/, 'a new map is kept');

# A copy of a database has the same files and versions, and here takes the place of another copy.
$node->sql('CREATE DATABASE model TEMPLATE postgres', 'template1');
for my $remainder (3, 4)
{
	$node->sql('CREATE DATABASE copy TEMPLATE model OID 50000');
	$node->sql("DELETE FROM m WHERE k % 10 = $remainder", 'copy');
	is($node->sql('SELECT count(*), count(*) FILTER (WHERE k % 10 = 3) FROM m', 'copy'),
		$remainder == 3 ? '14400|0' : '14400|1600', 'a database gets no maps of a dropped one');
	$node->sql('DROP DATABASE copy');
}

# Snapshots take turns with one map, though they differ over a version that is not the newest.
$node->sql(<<~'END');
	CREATE TABLE twin USING heap AS SELECT generate_series(1, 9000) k, 0 a, 0 b;
	CREATE TABLE t (k int PRIMARY KEY, a int, b int) USING txtable WITH (buckets = 1, auto_maintenance = off);
	INSERT INTO t TABLE twin;
	SELECT txtable.compact('t');
	CREATE PROCEDURE change(remainder int) LANGUAGE sql AS $$
	  DELETE FROM t WHERE k % 100 = remainder;
	  DELETE FROM twin WHERE k % 100 = remainder;
	  INSERT INTO t (k, a) SELECT k, remainder FROM twin WHERE k % 100 = remainder + 50;
	  UPDATE twin SET a = remainder WHERE k % 100 = remainder + 50 $$;
	END
my $wrong = 'SELECT count(*) FROM ((TABLE t EXCEPT ALL TABLE twin) UNION ALL (TABLE twin EXCEPT ALL TABLE t)) d';
my @readers;
for my $step (
	"BEGIN; CALL change(1); PREPARE TRANSACTION 'first'",
	"BEGIN; CALL change(2); PREPARE TRANSACTION 'doomed'",
	"BEGIN; CALL change(3); PREPARE TRANSACTION 'second'",
	'SET txtable.tail_limit = 1024; CALL change(4)',
	"COMMIT PREPARED 'second'",
	"SELECT txtable.compact('t'); CALL change(5)",
	"ROLLBACK PREPARED 'doomed'; COMMIT PREPARED 'first'",
	"SELECT txtable.cluster('t')")
{
	$node->sql($step);
	push @readers, $node->background_psql('postgres');
	$readers[-1]->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ');
	is_deeply([ map { scalar $_->query_safe($wrong) } reverse(@readers), @readers ],
		[ (0) x (2 * @readers) ], "every snapshot has its rows after: $step");
}
like($readers[3]->query_safe('EXPLAIN ANALYZE TABLE t'), qr/Survivor Maps Reused/, 'and they use the maps');
$_->quit for @readers;

# An event that commits late comes between a row and the event that had beaten it, and wins over both.
# The flush passes it, so that standings can cover the events on both sides.
$node->sql(<<~'END');
	CREATE TABLE v (k int PRIMARY KEY, at int, a int, b int) USING txtable
	  WITH (buckets = 1, auto_maintenance = off, merge_engine = versioned, version_column = at);
	INSERT INTO v SELECT generate_series(1, 12000), 1, 1, 1;
	SELECT txtable.compact('v');
	INSERT INTO v SELECT generate_series(1, 12000, 3), 2, 2, 2;
	BEGIN; INSERT INTO v (k, at, a) SELECT generate_series(1, 12000, 6), 9, 9; PREPARE TRANSACTION 'between';
	INSERT INTO v SELECT generate_series(1, 12000, 2), 5, 5, 5;
	SELECT txtable.flush('v');
	END
my $sums = 'SELECT count(*), sum(a), sum(b) FROM v';
my $before = $node->background_psql('postgres');
$before->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ');
is($before->query_safe($sums), '12000|38000|38000', 'an event in flight is not seen');
$node->sql("COMMIT PREPARED 'between'");
is($node->sql($sums), '12000|46000|32000', 'it is seen once it has committed');

# Only now may standings cover it, and those without it are still cached, up to the same version.
$node->sql("SELECT txtable.flush('v')");
is($node->sql($sums), '12000|46000|32000', 'standings that lack it are not taken');
for my $state (qw(flushed clustered))
{
	$node->sql("SELECT txtable.cluster('v')") if $state eq 'clustered';

	# The other table's maps push some of these out.
	is_deeply([ map { ($node->sql($sums), scalar $before->query_safe($sums), $node->sql(query($_)) ne '') } 0 .. $#versions ],
		[ ('12000|46000|32000', '12000|38000|38000', 1) x @versions ], "each snapshot has its winners when $state");
}
$before->quit;

$node->configure('txtable.merge_cache = 0');
$node->restart;
check_versions('answers with no cache');
is($node->sql($sums), '12000|46000|32000', 'winners with no cache');
unlike($node->sql('EXPLAIN ANALYZE ' . query(7)), qr/Survivor Maps Reused/, 'no map is kept');

done_testing();
