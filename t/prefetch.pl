# Scans of a slow disk prefetch, unless told not to, and give the same answers.
use strict;
use warnings;

use Test::More;
use Txtable::FaultyNode;

my $node = Txtable::FaultyNode->create('main',
	conf => [ 'txtable.max_workers = 0', 'autovacuum = off', 'txtable.chunk_cache = 0' ]);
$node->sql(<<~'END');
	CREATE TABLE twin USING heap AS SELECT k, hashint4(k) AS a, md5(k::text) AS b FROM generate_series(1, 200000) k;
	CREATE TABLE t (LIKE twin, PRIMARY KEY (k)) USING txtable WITH (buckets = 2);
	INSERT INTO t TABLE twin;
	SELECT txtable.compact('t');
	UPDATE twin SET a = 0 WHERE k % 100 = 0;
	INSERT INTO t (k, a) SELECT k, a FROM twin WHERE a = 0;
	END
$node->slow_down_reads;

for my $query (
	'SELECT sum(a), sum(hashtext(b)) FROM @',
	'SELECT sum(a), max(b) FROM @ WHERE k BETWEEN 50000 AND 150000',
	'SELECT sum(hashtext(r::text)) FROM (SELECT * FROM @ ORDER BY k LIMIT 150000) r')
{
	my $answer = $node->sql($query =~ s/@/twin/r);

	for my $concurrency (0, 1)
	{
		my $before = $node->prefetches;

		is($node->sql("SET effective_io_concurrency = $concurrency;" . $query =~ s/@/t/r),
			$answer, "$query, with effective_io_concurrency at $concurrency");
		cmp_ok($node->prefetches, $concurrency ? '>' : '==', $before, 'it prefetches only if it may');
	}
}

$node->has_clean_log;
done_testing();
