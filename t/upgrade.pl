# pg_upgrade from the installation in TXTABLE_OLD_BINDIR, with and without the copying step.
use strict;
use warnings;

use File::Basename;
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my ($new_bindir) = grep { -x "$_/pg_upgrade" } split /:/, $ENV{PATH};
my $old_bindir = $ENV{TXTABLE_OLD_BINDIR} // $new_bindir;

my $old = Txtable::Node->create('old', install_path => dirname($old_bindir), extra => ['-k']);
$old->create_twins;
$old->sql(<<~'END');
	SELECT txtable.create_tag('t', 'before');
	CREATE TABLE keyless USING txtable AS TABLE twin;
	CREATE TABLE streamed (k int PRIMARY KEY) PARTITION BY LIST (k);
	CREATE TABLE streamed_all PARTITION OF streamed DEFAULT USING txtable;
	INSERT INTO streamed VALUES (1);
	SELECT txtable.create_stream('streamed', 's', consumer => 'pg_monitor');
	INSERT INTO streamed VALUES (2);
	CREATE UNLOGGED TABLE unlogged (LIKE twin INCLUDING INDEXES) USING txtable;
	INSERT INTO unlogged TABLE twin;
	CREATE UNIQUE INDEX ON unlogged (b);
	CREATE COLLATION renumbered (locale = 'C');
	CREATE TABLE altered (gone int, k text COLLATE renumbered PRIMARY KEY) USING txtable;
	INSERT INTO altered SELECT k, k FROM twin;
	ALTER TABLE altered DROP gone, ADD added int DEFAULT 7;
	CREATE TYPE mood AS ENUM ('low', 'high');
	CREATE TABLE moods (k mood PRIMARY KEY, v mood[]) USING txtable;
	INSERT INTO moods VALUES ('low', '{high}'), ('high', '{low,low}');
	SELECT txtable.flush('moods');
	SET txtable.real_indexes = off;
	CREATE INDEX ON moods (v);
	CREATE DATABASE second;
	END
$old->sql('CREATE EXTENSION txtable', 'second');
$old->create_twins('second');
$old->index_twins;
$old->create_members;
$old->delete_members;

my $others = <<~'END';
	TABLE keyless ORDER BY 1;
	TABLE unlogged ORDER BY 1;
	TABLE altered ORDER BY 1;
	TABLE moods ORDER BY 1;
	BEGIN; ALTER TABLE altered ADD last int; SELECT pg_relation_filenode('altered'); ROLLBACK;
	SELECT * FROM altered WHERE k IN (SELECT k::text FROM twin ORDER BY k LIMIT 5) ORDER BY 1;
	SELECT * FROM txtable.history('t');
	SELECT txtable.tag_version('t', 'before');
	SELECT * FROM txtable.peek_stream(NULL::streamed, 's');
	SELECT relid, name, consumer, partition, version FROM txtable.streams;
	SELECT indexname, kind FROM txtable.indexes ORDER BY 1;
	SELECT reloptions FROM pg_class WHERE relname IN ('t', 'altered') ORDER BY relname;
	END
my $before = $old->sql($others);

# PostgreSQL 15.20 gives every column, also of heap tables, an option that 18.6 refuses to restore.
$old->sql("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text LIKE '%pg_attver=%'", $_)
  for qw(postgres second);
$old->stop;

sub new_cluster
{
	my ($name) = @_;
	my $node = Txtable::Node->new($name);
	$node->init(extra => [qw(-k --wal-segsize=1 --encoding=UTF8 --locale=C)]);
	$node->configure("shared_preload_libraries = 'txtable'", "txtable.tail_limit = '8kB'");
	return $node;
}

sub upgrade_to
{
	my ($node) = @_;
	return run_log(
		[
			'env', '-C', $node->basedir, 'pg_upgrade', '--no-sync', '--link',
			'-b', $old_bindir, '-B', $new_bindir, '-d', $old->data_dir, '-D', $node->data_dir,
			'-s', $node->host, '-p', $old->port, '-P', $node->port
		]);
}

sub upgrade_errors
{
	my ($node) = @_;
	my @logs = glob $node->data_dir . '/pg_upgrade_output.d/*/log/*';
	return join '', map { slurp_file($_) =~ /^(pg_restore: error.*)/ms } @logs;
}

my $forgetful = new_cluster('forgetful');
ok(!upgrade_to($forgetful), 'without the copying step, pg_upgrade stops');
like(upgrade_errors($forgetful), qr/HINT: .*txtable/, 'and its log names the step');
$old->start;
$old->is_sound('the old cluster');
$old->has_history('the old cluster');
$old->stop;

my $new = new_cluster('new');
system_or_bail('cp', '-al', $old->data_dir . '/txtable', $new->data_dir);
ok(upgrade_to($new), 'with the copying step, pg_upgrade succeeds')
  or die upgrade_errors($new);
$new->start;
is($new->sql($others), $before, 'rows, versions, tags, streams and options are the same');
$new->remembers_deletes('upgraded');
for my $database (qw(postgres second))
{
	$new->is_sound("upgraded $database", $database);
	$new->sql("SELECT change(4, 10); SELECT change(5, 400); SELECT txtable.compact('t')", $database);
	$new->sql('SELECT change(6, 10)', $database);
}
$new->crash;
$new->start;
is($new->sql('INSERT INTO unlogged (k) VALUES (1), (1); SELECT count(*) FROM unlogged'),
	1, 'an unlogged table that a crash has emptied keeps its key');
for my $database (qw(postgres second))
{
	$new->is_sound("$database, written to and crashed", $database);
	$new->has_history("$database, written to and crashed", $database);
}
$new->sql('DROP DATABASE second');
$new->has_no_orphans('upgraded');
$new->has_clean_log;
done_testing();
