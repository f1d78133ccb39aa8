# Files of format version 1 are read in place beside new ones, until a rewrite replaces them.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::ReleaseNode;

my $node = Txtable::ReleaseNode->create('main',
	conf => [ 'txtable.max_workers = 0', 'txtable.tail_limit = 0' ]);

# Several row groups in each file, and high bits in a key, in an indexed column and in a constant one.
$node->sql(<<~'END');
	CREATE TABLE twin (c "char", k int, indexed "char", same "char", v text, PRIMARY KEY (c, k));
	CREATE TABLE t (LIKE twin INCLUDING ALL) USING txtable WITH (buckets = 2, bucket_key = 'c');
	CREATE INDEX ON t (indexed);
	CREATE PROCEDURE load(step int) LANGUAGE sql AS $$
	  INSERT INTO twin
	  SELECT (k % 256 - 128)::"char", k, ((k + step) % 251 - 128)::"char", '\377', md5((k % 90 + step)::text)
	  FROM generate_series(1, 20000, step) k
	  ON CONFLICT (c, k) DO UPDATE SET indexed = EXCLUDED.indexed, v = EXCLUDED.v;
	  INSERT INTO t SELECT * FROM twin WHERE (k - 1) % step = 0 $$;
	CALL load(1);
	SELECT txtable.compact('t');
	CALL load(7);
	SET txtable.tail_limit = '1MB';
	CALL load(997);
	END

sub format_versions
{
	my @paths = split /\n/, $node->sql("SELECT path FROM txtable.files('t') WHERE current");
	my %versions = map { unpack('L', substr slurp_file($node->data_dir . "/$_"), -12) => 1 } @paths;

	return join ' ', sort keys %versions;
}

sub check_reads
{
	my ($versions, $when) = @_;
	my %queries = (
		'a scan' => 'TABLE @',
		'groups' => 'SELECT c, same, count(*), max(v) FROM @ GROUP BY 1, 2',
		'bounds' => "SELECT k FROM @ WHERE c > '\\370' AND indexed < '\\202' AND same = '\\377'",
		'filters' => 'SELECT n, (SELECT sum(k) FROM @ WHERE indexed = n::"char") FROM generate_series(-128, 127, 9) n',
		'lookups' => 'SELECT (SELECT v FROM @ WHERE c = o.c AND k = o.k) FROM twin o WHERE k % 23 = 1');

	is(format_versions(), $versions, "$when: the files' versions");
	is($node->differences($queries{$_} =~ s/@/t/r, $queries{$_} =~ s/@/twin/r), '', "$when: $_")
	  for sort keys %queries;
	is($node->sql("SELECT * FROM txtable.verify('t')"), '', "$when: verify finds nothing");
	return;
}

$node->install_this_code;
$node->restart;
check_reads('1', 'as 1.0 left them');

$node->sql("ALTER TABLE t SET (buckets = 2); CALL load(2)");
check_reads('1 2', 'after more writes');

$node->sql('CREATE TABLE fresh (LIKE t INCLUDING ALL) USING txtable WITH (buckets = 2, bucket_key = c);'
	  . 'INSERT INTO fresh TABLE t; ANALYZE t, fresh');
is($node->sql('SELECT count(*) FROM t JOIN fresh USING (c, k)'), 20000, 'it joins a new table');

$node->sql('CREATE UNIQUE INDEX ON t (k); CALL load(5)');
check_reads('1 2', 'under a new index');

$node->sql('VACUUM FULL t');
check_reads('2', 'after VACUUM FULL');

my $kind = "SELECT kind FROM txtable.indexes WHERE indexname = 't_indexed_idx'";
$node->sql('ALTER EXTENSION txtable UPDATE; TRUNCATE t; CALL load(1)');
is($node->sql($kind), 'bloom filter', "1.0's index keeps its kind through a rewrite and TRUNCATE");
is($node->sql("REINDEX TABLE t; $kind"), 'real', 'until REINDEX');
check_reads('2', 'after REINDEX');
$node->has_clean_log;
done_testing();
