# Opens a table that was written in format version 1, as every later release must.
use strict;
use warnings;

use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $fixture = 'test/fixture/version-1';
my $node = Txtable::Node->create('main', conf => [ 'TimeZone = UTC', 'txtable.max_workers = 0' ]);
my $data = $node->data_dir;

# The tail names transactions below 2000, which must have committed here too.
$node->sql(slurp_file('test/fixture/table.sql'));
$node->sql("DO 'BEGIN WHILE txid_current() < 2000 LOOP COMMIT; END LOOP; END'");
my $relation = $node->sql("SELECT pg_relation_filepath('fixture')");
my $index = $node->sql("SELECT pg_relation_filepath('fixture_packed_idx')");
my ($database) = $relation =~ m{/(\d+)/};
$node->stop;

copy("$fixture/relation", "$data/$relation") or die "could not copy the relation: $!";

# Release 1.0 gave an index nothing but the server's empty B-tree.
truncate "$data/$index", 8192 or die "could not truncate the index: $!";
system_or_bail('cp', '-rT', "$fixture/files", "$data/txtable/$database");
run_log([ 'pg_checksums', '--disable', '--no-sync', $data ]);

# The WAL must go on from beyond the positions in the fixture's pages.
system_or_bail('pg_resetwal', '--next-wal-file=000000010000000100000000', $data);
$node->start;

my %answers = split /[|\n]/, slurp_file("$fixture/answers");
my @versions = sort { $a <=> $b } keys %answers;

sub check_versions
{
	my ($when) = @_;
	my $digest = "SELECT md5(string_agg(r::text, '' ORDER BY k)) FROM";

	is($node->sql("$digest txtable.version_as_of(NULL::fixture, $_) r"),
		$answers{$_}, "version $_, $when")
	  for @versions;
	is($node->sql("SELECT * FROM txtable.verify('fixture')"), '', "verify finds nothing, $when");
	return;
}

check_versions('as written');
is($node->sql("SELECT version FROM txtable.history('fixture') WHERE version > 0"),
	join("\n", @versions), 'the history');
is($node->sql("SELECT txtable.tag_version('fixture', 'second')"), $versions[1], 'the tag');
ok($node->sql('SELECT tail_bytes FROM txtable.tables'), 'it has a tail');

# Hashes and Bloom filters must mean what they did.
is( $node->differences(
		'SELECT (SELECT f FROM fixture f WHERE f.k = r.k)::text FROM fixture r',
		'SELECT r::text FROM fixture r'),
	'', 'each row is found by its key');
is( $node->sql(
		'SELECT bool_and(k = ANY (ARRAY(SELECT k FROM fixture WHERE packed = r.packed))) '
		  . 'FROM fixture r WHERE packed IS NOT NULL'),
	't', 'and by the indexed column');

is( $node->sql(
		"SELECT string_agg(DISTINCT encoding, ' '), bool_or(compressed) FROM txtable.chunks('fixture')"),
	'alphabet constant decimal delta dictionary fields lookup null packed plain runs scaled split '
	  . 'symbols words|t',
	'it uses every encoding, and zstd');

$node->sql("INSERT INTO fixture (k) VALUES (1000); SELECT txtable.compact('fixture')");
check_versions('after a write and compaction');
done_testing();
