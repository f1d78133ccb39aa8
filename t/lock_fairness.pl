# Large transactions cannot take the key locks that small ones need.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('node', conf => ['txtable.max_key_locks = 20000']);

sub make_table
{
	my ($name, $partitions, $rows) = @_;
	return $node->sql(
		"CREATE TABLE $name (k int PRIMARY KEY, a int) PARTITION BY HASH (k);"
		  . join('',
			map { "CREATE TABLE ${name}_$_ PARTITION OF $name FOR VALUES WITH (MODULUS $partitions, REMAINDER $_) USING txtable;" }
			  0 .. $partitions - 1)
		  . "INSERT INTO $name SELECT generate_series(1, $rows), 0");
}

sub unlocked_rows
{
	my ($name) = @_;
	return $node->sql("SELECT count(*) FROM (SELECT FROM $name WHERE k > 9990 FOR UPDATE SKIP LOCKED) s");
}

make_table("large$_", 8, 40000) for 1 .. 3;
make_table('wide', 50, 40000);
make_table($_, 1, 10000) for qw(small medium visited);

my @jobs = $node->hold('BEGIN; DELETE FROM large1; UPDATE visited SET a = 1 WHERE k = 10000');
is(unlocked_rows('visited'), 9, 'a large transaction locks single keys of a table that it barely touches');

push @jobs, $node->hold('BEGIN; UPDATE medium SET a = 1 WHERE k > 7000 AND k <= 9991');
is(unlocked_rows('medium'), 9, 'and leaves room for a transaction of thousands of keys');

push @jobs, map { $node->hold("BEGIN; DELETE FROM $_") } qw(large2 large3 wide);
push @jobs, $node->hold('BEGIN; UPDATE small SET a = 1 WHERE k < 1000 OR k = 10000');
is(unlocked_rows('small'), 9, 'however many there are, a small transaction locks single keys');
is($node->messages("SET lock_timeout = '20s'; UPDATE small SET a = 2 WHERE k = 2000; INSERT INTO small VALUES (3000, 2)"),
	'', 'so others write to its table');
is(unlocked_rows($_), 0, "every row that was deleted from $_ is locked") for qw(large1 large3 wide);
$node->end_jobs(@jobs);

# Had any entry been given back to the wrong account, this would lock the whole table.
@jobs = $node->hold('BEGIN; UPDATE medium SET a = 1 WHERE k > 4991 AND k <= 9991');
is(unlocked_rows('medium'), 9, 'afterwards a quarter of the locks are to be had again');
$node->end_jobs(@jobs);

$node->has_clean_log;
done_testing();
