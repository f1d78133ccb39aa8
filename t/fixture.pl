# Opens tables that were written in each format version, as every later release must.
use strict;
use warnings;

use File::Basename;
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Kinds qw(kinds_in);
use Txtable::Node;

# Starts a server on which the script has made empty tables, and the fixture has then replaced their
# storage.  `relations` maps their names to files, and `emptied` names an index that has no tree.
sub open_fixture
{
	my ($name, %params) = @_;
	my $node = Txtable::Node->create($name, allows_streaming => 'logical',
		conf => [ 'TimeZone = UTC', 'txtable.max_workers = 0' ]);
	my $data = $node->data_dir;

	# The tail names transactions below 2000, which must have committed here too.
	$node->sql("DO 'BEGIN WHILE txid_current() < 2000 LOOP COMMIT; END LOOP; END'");
	$node->sql($params{script});
	my %paths = split /[|\n]/, $node->sql(<<~'END');
		SELECT relname, pg_relation_filepath(oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relfilenode > 0
		END
	my $database = $node->sql("SELECT oid FROM pg_database WHERE datname = 'postgres'");
	$node->stop;

	copy($params{relations}{$_}, "$data/$paths{$_}") or die "could not copy $_: $!" for keys %{ $params{relations} };
	if ($params{emptied})
	{
		truncate "$data/$paths{ $params{emptied} }", 8192 or die "could not truncate the index: $!";
	}
	system_or_bail('cp', '-rT', "test/fixture/$name/files", "$data/txtable/$database");
	run_log([ 'pg_checksums', '--disable', '--no-sync', $data ]);

	# The WAL must go on from beyond the positions in the fixture's pages.
	system_or_bail('pg_resetwal', '--next-wal-file=000000010000000100000000', $data);
	$node->start;
	return $node;
}

# Release 1.0 gave an index nothing but the server's empty B-tree.
my $fixture = 'test/fixture/version-1';
my $node = open_fixture('version-1', script => slurp_file('test/fixture/table.sql'),
	relations => { fixture => "$fixture/relation" }, emptied => 'fixture_packed_idx');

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
$node->stop;

$fixture = 'test/fixture/version-2';
my %relations = map { basename($_) => $_ } glob "$fixture/relations/*";

# What each relation is there for.  The numbers are those of docs/format.md.
my %kinds = (
	encoded => [
		(map { "encoding $_" } 0 .. 15), 'zstd', 'shared 11', 'shared 13', 'column filters', 'dropped column', 'tail record 6'
	],
	keyless => [ 'stripes', 'key filters', 'shared 11', 'tail record 1' ],
	indexed => [ 'layout flag 1', 'base', 'unstamped delta', 'stamped versions' ],
	indexed_unique =>
	  [ 'section 1', 'base', 'filtered base', 'stamped versions', 'unstamped delta', 'tail record 0', 'tail record 1' ],
	indexed_covering => [ 'section 1', 'base', 'stamped versions', 'unstamped delta', 'tail record 0', 'tail record 1' ],
	indexed_partial => [ 'hashed by type 4', 'hashed as stored 1', 'base', 'tail record 0', 'step 5' ],
	stitched => [ 'feature 1', 'section 2', 'file record 2', 'tail record 2' ],
	folded => [ 'feature 1', 'section 3', 'aggregate 8', 'aggregate 9', 'aggregate 10', 'tail record 2' ],
	mirrored => [
		'feature 2', 'state flag 2', 'remembered deletes', 'file record 97', 'file record 35', 'tail record 35',
		'commit times', 'checkpoint', 'step 17'
	],
	(map { $_ => [ 'base', 'stamped versions', 'unstamped delta' ] } qw(by_bigint by_float by_uuid by_time)),
	by_numeric => [ 'base', 'stamped versions', 'unstamped delta', map { "aggregate $_" } 0 .. 7 ],
	widened => [ 'step 7', 'base', 'stamped versions', 'file record 9', 'tail record 8', 'tail record 9' ],
	expiring => [ 'file record 17', 'tail record 17', 'step 12', 'step 14', 'step 15', 'undecided commit' ]);
for my $name (sort keys %kinds)
{
	my $found = kinds_in($relations{$name}, "$fixture/files");
	is(join(', ', grep { !$found->{$_} } @{ $kinds{$name} }), '', "$name has what it is there for");
}

$node = open_fixture('version-2', relations => \%relations,
	script => slurp_file('test/fixture/tables-2.sql') . 'CALL alter_tables()');
my @answers = split /\n/, slurp_file("$fixture/answers");

# Compares each version with its answer, and scans with lookups by key and by index.
sub check_tables
{
	my ($when) = @_;
	my (%newest, $versions);

	for (@answers)
	{
		my ($name, $version, $digest) = split /\|/;
		$versions .= "SELECT '$name', $version, digest('txtable.version_as_of(NULL::$name, $version)');";
		$newest{$name} = $digest;
	}
	is_deeply([ split /\n/, $node->sql($versions) ], \@answers, "every version, $when");
	is_deeply({ split /[|\n]/, $node->sql('SELECT tablename, digest(relid::text) FROM txtable.tables') },
		\%newest, "the present, $when");
	is($node->sql('SELECT v.* FROM txtable.tables t, txtable.verify(t.relid) v'), '', "verify finds nothing, $when");

	for (
		(map { [ $_, 'f.k = r.k', 'true' ] } qw(encoded stitched folded mirrored widened expiring)),
		(map { [ "by_$_", 'f.k = r.k', 'true' ] } qw(bigint float uuid time numeric)),
		[ 'encoded', 'f.packed = r.packed', 'r.packed IS NOT NULL' ],
		[ 'indexed', 'f.letter = r.letter AND f.k = r.k', 'true' ],
		[ 'indexed', 'lower(f.email) = lower(r.email)', 'r.email IS NOT NULL', 'indexed_unique' ],
		[ 'indexed', 'f.score = r.score', 'r.score IS NOT NULL', 'indexed_covering' ],
		[
			'indexed', 'f.bits = r.bits AND f.terms = r.terms AND f.amount = r.amount AND f.k % 2 = 0',
			'r.k % 2 = 0 AND r.bits IS NOT NULL', 'indexed_partial'
		])
	{
		my ($name, $match, $filter, $index) = @$_;
		my $query = "SELECT bool_and(r::text = ANY (ARRAY(SELECT f::text FROM $name f WHERE $match))) FROM $name r WHERE $filter";
		my $settings = $index ? 'SET enable_seqscan = off;' : '';

		is($node->sql("$settings $query"), 't', "rows of $name are found by $match, $when");
		like($node->sql("$settings EXPLAIN $query"), qr/$index/, "in $index") if $index;
	}
	return;
}

check_tables('as written');
is($node->sql("SELECT tablename, version FROM txtable.tables, txtable.history(relid) WHERE version > 0 ORDER BY 1, 2"),
	join("\n", map { s/\|[^|]*$//r } @answers), 'the histories');
is($node->sql("SELECT txtable.tag_version('widened', 'narrow')"), 2, 'the tag from before the changes of type');

my $covered = 'SELECT score, amount, k FROM indexed WHERE score > 5';
like($node->sql("SET enable_seqscan = off; EXPLAIN $covered"), qr/TxIndexOnlyScan/, 'the covering index is read alone');
is($node->sql("SET enable_seqscan = off; $covered ORDER BY k"),
	$node->sql("$covered + 0 * k ORDER BY k"), 'and has the values of the table');
like($node->messages("INSERT INTO indexed (letter, k, email) SELECT 'a', 0, min(upper(email)) FROM indexed"),
	qr/23505/, 'the unique index refuses a value that it has');

# A stream's place is a row of a heap table, and logical decoding keeps nothing but WAL.
my ($stream, $initial, $place) = split /[|\n]/, slurp_file("$fixture/stream");
$node->sql(<<~"END");
	SELECT txtable.create_stream('expiring', '$stream');
	UPDATE txtable.stream_places SET initial = '$initial', version = $place;
	SELECT pg_create_logical_replication_slot('slot', 'test_decoding');
	END
is($node->sql("SELECT txtable.apply_ttl('expiring')"), 1, 'the ttl finds the row that is due');
is($node->sql("SELECT version, operation, old_row, new_row FROM txtable.read_stream(NULL::expiring, '$stream')") . "\n",
	<<~'END', 'the stream goes on from its place');
	3|expire|(1,2000-01-01)|
	4|update|(2,infinity)|(2,2000-01-02)
	5|update|(3,)|(3,2999-01-01)
	6|expire|(2,2000-01-02)|
	7|update|(3,2999-01-01)|(3,2000-01-03)
	8|expire|(3,2000-01-03)|
	END
is($node->sql("SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL) WHERE data LIKE '%public.expiring%'"),
	"table public.expiring: DELETE: k[integer]:3 seen[date]:'2000-01-03'", 'the changelog has the old row');

# The round has a row for every key, so each remembered delete is put to the test.
$node->sql("SELECT txtable.restore('expiring', 7); CALL change_tables(10, 120)");
push @answers, split /\n/, slurp_file("$fixture/later-answers");
check_tables('after more writes');
$node->sql('SELECT txtable.compact(relid), txtable.expire(relid) FROM txtable.tables');
check_tables('after compaction');
$node->has_clean_log;
done_testing();
