# Real indexes on a standby, in dumps and copies, under the worker, after a crash, and damaged.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'enable_seqscan = off', 'txtable.chunk_cache = 0' ]);
$node->create_twins;
$node->backup('base');
my $standby = $node->restore('standby', 'base', has_streaming => 1);
$node->index_twins;
$node->sql('SELECT change(4, 400); SELECT change(5, 10)');

my $taken = 'INSERT INTO t SELECT -1, 0, min(b) FROM twin';

sub reads_through_indexes
{
	my ($server, $name, $database) = @_;
	my @reads = ('SELECT a, b FROM @ WHERE a < 5', "SELECT * FROM @ WHERE b > 'f'");
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	like($server->sql(join(';', map { 'EXPLAIN ' . s/@/t/r } @reads), $database), qr/Name: t_a.*Name: t_b/s, "$name: plans");
	is(join('', map { $server->differences(s/@/t/r, s/@/twin/r, $database) } @reads), '', "$name: answers");
	return $server->is_sound($name, $database);
}

$node->wait_for_catchup($standby);
reads_through_indexes($standby, 'a standby');
$node->sql('REINDEX INDEX CONCURRENTLY t_a; SELECT change(6, 400); VACUUM FULL t; SELECT change(7, 10)');
$node->wait_for_catchup($standby);
$standby->promote;
reads_through_indexes($standby, 'promoted, after rebuilds');
like($standby->messages($taken), qr/23505/, 'and it keeps values unique');
$standby->has_no_orphans('promoted');
$standby->stop;

$node->sql('CREATE DATABASE copy TEMPLATE postgres; CREATE DATABASE restored', 'template1');
$node->sql('SELECT change(8, 400)', 'copy');
reads_through_indexes($node, 'a copy', 'copy');
$node->sql((run_command([ 'pg_dump', $node->connstr('postgres') ]))[0], 'restored');
reads_through_indexes($node, 'a dump', 'restored');
$node->sql("DROP DATABASE $_") for qw(copy restored);

# A prepared transaction keeps its values, and its entries, through a crash.
$node->sql(<<~'END');
	CREATE UNLOGGED TABLE emptied (k int PRIMARY KEY, u int UNIQUE) USING txtable;
	INSERT INTO emptied SELECT k, k FROM generate_series(1, 3000) k;
	BEGIN;
	SELECT change(9, 400);
	INSERT INTO t VALUES (-5, 0, 'held');
	INSERT INTO twin VALUES (-5, 0, 'held');
	PREPARE TRANSACTION 'holding';
	END
$node->crash;
$node->start;
like($node->messages("SET lock_timeout = '50ms'; INSERT INTO t VALUES (-6, 0, 'held')"), qr/55P03/, 'a prepared value is waited for');
reads_through_indexes($node, 'beside a prepared transaction');
$node->sql("COMMIT PREPARED 'holding'");
like($node->messages("INSERT INTO t VALUES (-6, 0, 'held')"), qr/23505/, 'and then taken');
reads_through_indexes($node, 'after a crash');
is($node->sql('INSERT INTO emptied VALUES (2, 1); SELECT k FROM emptied WHERE u > 0'), 2, "an unlogged table's index is emptied with it");
like($node->messages('INSERT INTO emptied VALUES (3, 1)'), qr/23505/, 'and works again');
$node->sql('ALTER TABLE emptied DROP CONSTRAINT emptied_pkey');
is($node->sql("SELECT k FROM emptied WHERE u = 1; SELECT * FROM txtable.verify('emptied')"), 2, 'it follows a change of key');
$node->sql('TRUNCATE emptied; DROP TABLE emptied');

$node->sql('ALTER TABLE t SET (auto_maintenance = on)');
$node->sql("SELECT change($_, 2000)") for 10 .. 17;
$node->wait_until("SELECT bool_and(delta_bytes < current_bytes / 2) FROM txtable.indexes WHERE kind = 'real'");
reads_through_indexes($node, 'compacted by the worker');
$node->sql("ALTER TABLE t SET (auto_maintenance = off); SELECT txtable.compact('t')");

my $read = "SELECT count(*) FROM t WHERE b > '0'";
my $digest = 'SELECT count(*), sum(hashtext(r::text)) FROM';

# With these, the server finds a changed page first.
my $has_checksums = $node->sql('SHOW data_checksums') eq 'on';
my %damage = (
	'a lost file' => sub { unlink $node->data_dir . '/' . $node->sql("SELECT min(path) FROM txtable.files('t_b') WHERE current") },
	'a changed metapage' => sub {
		my $path = $node->data_dir . '/' . $node->sql("SELECT pg_relation_filepath('t_b')");

		$node->stop;
		my $bytes = slurp_file($path);
		vec($bytes, (8192 + 60) * 8, 1) ^= 1;
		unlink $path;
		append_to_file($path, $bytes);
		$node->start;
	});
for my $kind (sort keys %damage)
{
	$damage{$kind}->();
	like($node->messages($read), $kind =~ /page/ && $has_checksums ? qr/XX001: invalid page/ : qr/XX001.*index "t_b".*HINT: +Run REINDEX/s,
		"$kind: a read reports it");
	like($node->sql("SELECT problem FROM txtable.verify('t')"), qr/^index "t_b" needs REINDEX/, "$kind: verify names the index");
	is($node->sql("$digest t r"), $node->sql("$digest twin r"), "$kind: the table can be read");
	$node->sql('REINDEX INDEX t_b');
	reads_through_indexes($node, "$kind, mended");
}

$node->has_no_orphans('at the end');
$node->has_clean_log;
done_testing();
