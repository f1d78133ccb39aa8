# What crashes leave behind is removed unasked; what is still in use, or not ours, stays.
use strict;
use warnings;

use File::Basename;
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ "txtable.naptime = '10ms'", "txtable.write_buffer = '1MB'" ]);
my $data = $node->data_dir;
my $rows = "SELECT g, repeat('x', 100) FROM generate_series(1, 20000) g";
my $columns = '(k int PRIMARY KEY, b text) USING txtable WITH (buckets = 1, auto_maintenance = off)';

sub directory_of
{
	my ($table) = @_;
	return dirname("$data/" . $node->sql("SELECT min(path) FROM txtable.files('$table')"));
}

# Two rounds have begun once two decoys have gone, so at least one has finished.
sub wait_for_round
{
	my ($directory) = @_;

	for my $number (1, 2)
	{
		my $decoy = sprintf '%s/delta-0000-0-%016x', $directory, $number;
		append_to_file($decoy, 'decoy');
		$node->eventually('a round', sub { !-e $decoy });
	}
	return;
}

$node->sql(<<~"END");
	CREATE TABLE t $columns;
	CREATE TABLE dropped $columns;
	CREATE UNLOGGED TABLE unlogged $columns;
	CREATE ACCESS METHOD alias TYPE TABLE HANDLER txtable.handler;
	CREATE TABLE aliased (k int, b text) USING alias;
	INSERT INTO aliased $rows;
	SELECT txtable.compact('aliased');
	INSERT INTO t $rows;
	INSERT INTO dropped $rows;
	INSERT INTO unlogged $rows;
	END
my %directory = map { $_ => directory_of($_) } qw(t dropped unlogged);
append_to_file("$directory{t}/notes.txt", 'not ours');
mkdir dirname($directory{t}) . '/saved' or die "could not make a directory: $!";

my $open = $node->background_psql('postgres');
$open->query_safe("BEGIN; INSERT INTO t $rows; CREATE TABLE uncommitted $columns; INSERT INTO uncommitted $rows");
$node->sql(<<~"END");
	BEGIN;
	CREATE TABLE prepared $columns;
	INSERT INTO prepared $rows;
	DROP TABLE dropped;
	PREPARE TRANSACTION 'ddl';
	END
my @before = $node->files_on_disk;
wait_for_round($directory{t});
is_deeply([ $node->files_on_disk ], \@before, 'the files of open and prepared transactions stay');

$node->crash;
$open->{run}->kill_kill;
$node->start;
wait_for_round($directory{t});
ok(-d $directory{dropped}, 'a table whose drop is only prepared keeps its directory');
$node->sql("COMMIT PREPARED 'ddl'");

my $expected = join "\n", sort "$directory{t}/notes.txt" =~ s{^\Q$data\E/}{}r,
  split /\n/, $node->sql('SELECT path FROM txtable.tables, txtable.files(relid)');
$node->eventually('the directories to go', sub { !grep { -e } @directory{qw(dropped unlogged)} });
$node->eventually('the other orphans to go', sub { join("\n", $node->files_on_disk) eq $expected });
ok(-d dirname($directory{t}) . '/saved', 'a directory that is not ours stays');
is($node->sql('SELECT count(*) FROM t JOIN prepared USING (k, b) JOIN aliased USING (k, b)'), 20000, 'no row is lost');

# A locked table keeps each directory that its transaction may end with.
$node->sql("SET allow_in_place_tablespaces = on; CREATE TABLESPACE other LOCATION ''");
my $ddl = $node->background_psql('postgres');
$ddl->query_safe("SET client_min_messages = error; SET txtable.write_buffer = '64kB'");
for my $case (
	[ 'COMMIT', "TRUNCATE locked; TRUNCATE locked; INSERT INTO locked $rows" ],
	[ 'ROLLBACK', "TRUNCATE locked; INSERT INTO locked $rows" ],
	[ 'ROLLBACK TO s; COMMIT', "TRUNCATE locked; INSERT INTO locked $rows; SAVEPOINT s; TRUNCATE locked" ],
	[ 'ROLLBACK', 'ALTER TABLE locked SET TABLESPACE other; TRUNCATE locked' ],
	[ 'COMMIT', 'CLUSTER locked USING locked_pkey' ],
	[ 'COMMIT', "DROP TABLE locked; CREATE UNLOGGED TABLE locked $columns; INSERT INTO locked $rows" ])
{
	my ($ending, $statements) = @$case;

	$ddl->query_safe("DROP TABLE IF EXISTS locked; CREATE TABLE locked $columns; INSERT INTO locked $rows");
	$ddl->query_safe("BEGIN; $statements");
	wait_for_round($directory{t});
	$ddl->query_safe($ending);
	is($node->sql("SELECT count(DISTINCT k), (SELECT count(*) FROM txtable.verify('locked')) FROM locked"),
		'20000|0', ($statements =~ s/ \(k int.*?off\)| SELECT g.*?\) g//gr) . "; $ending");
}
$ddl->query_safe('DROP TABLE locked');
$ddl->quit;

# A damaged log is reported, and its files are not taken for orphans.
$node->sql("CREATE TABLE damaged $columns; INSERT INTO damaged $rows");
my $fork = "$data/" . $node->sql("SELECT pg_relation_filepath('damaged')");
@before = $node->files_on_disk;
$node->stop;
open my $handle, '+<:raw', $fork or die "could not open $fork: $!";
print {$handle} 'x' x 200;
close $handle or die "could not close $fork: $!";
$node->start;
wait_for_round($directory{t});
is_deeply([ $node->files_on_disk ], \@before, 'the files of an unreadable table stay');
is($node->sql("SELECT status, last_error IS NOT NULL FROM txtable.tables WHERE tablename = 'damaged'"),
	'damaged|t', 'the view shows the damage');
is($node->sql("SELECT count(*) FROM txtable.verify('damaged') WHERE path IS NULL"), 1, 'and so does verify');
$node->sql('DROP TABLE damaged');

# Wraparound: the forced autovacuum flushes even a table that is otherwise left alone.
$node->sql(<<~'END');
	ALTER TABLE t SET (autovacuum_freeze_max_age = 100000);
	INSERT INTO t VALUES (0, 'old');
	SELECT txtable.create_tag('t', 'old');
	SET synchronous_commit = off;
	DO $$ BEGIN FOR i IN 1 .. 101000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$;
	ALTER SYSTEM SET autovacuum_naptime = 1;
	SELECT pg_reload_conf();
	END
$node->wait_until("SELECT age(relfrozenxid) < 1000 FROM pg_class WHERE relname = 't'");
is($node->sql("SELECT b FROM txtable.version_as_of(NULL::t, txtable.tag_version('t', 'old')) WHERE k = 0"),
	'old', 'autovacuum advances relfrozenxid, and rows and tags stay');

$node->has_clean_log;
done_testing();
