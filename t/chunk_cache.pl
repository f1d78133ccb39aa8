# Lookups give the same rows while chunks push each other out of the shared cache, and with none.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'txtable.chunk_cache = 256kB', 'txtable.max_workers = 0' ]);
$node->sql(<<~'END');
	CREATE TABLE twin USING heap AS
	SELECT k, hashint8extended(k, 0) AS a, k % 7 AS b, md5(k::text) AS c, repeat(md5((k / 3)::text), 4) AS d
	FROM generate_series(1, 30000) k;
	ALTER TABLE twin ADD PRIMARY KEY (k);
	CREATE TABLE t (LIKE twin INCLUDING INDEXES) USING txtable WITH (buckets = 2);
	INSERT INTO t TABLE twin;
	SELECT txtable.compact('t');
	INSERT INTO t SELECT * FROM twin WHERE k % 5 = 0;
	END

# Half of the keys are near each other, so that some chunks are in use while others come and go.
sub mismatches
{
	my ($seed) = @_;
	return <<~"END";
		SELECT count(*) FROM generate_series(1, 4000) g,
			LATERAL (SELECT 1 + abs(hashint4(g + $seed * 4000) % CASE g % 2 WHEN 0 THEN 30000 ELSE 500 END)) keys (wanted)
		WHERE (SELECT t::text FROM t WHERE k = wanted) IS DISTINCT FROM (SELECT twin::text FROM twin WHERE k = wanted);
		END
}

my @jobs = map { $node->spawn(mismatches($_)) } 1 .. 3;
$_->{harness}->finish for @jobs;
is("$_->{stdout}$_->{stderr}", "0\n", 'rows with a small cache') for @jobs;

for my $size (0, '16MB')
{
	$node->configure("txtable.chunk_cache = $size");
	$node->restart;
	is($node->sql(mismatches(4)), 0, "rows with a cache of $size");
}

# Damage to the first chunks shows who reads them.
for my $path (split /\n/, $node->sql("SELECT path FROM txtable.files('t') WHERE current AND kind = 'base'"))
{
	open my $file, '+<', $node->data_dir . "/$path" or die "$path: $!";
	print {$file} "\0" x 4096;
	close $file;
}
is($node->sql(mismatches(4)), 0, 'a new session reads no chunk that another has');
like($node->sql("SELECT count(*) FROM txtable.verify('t')"), qr/^[1-9]/, 'but txtable.verify() does');
$node->has_clean_log;
done_testing();
