# PostgreSQL's size functions count txtable's files.  The files on disk say what the answers are.
use strict;
use warnings;

use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Fork;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'autovacuum = off', 'txtable.max_workers = 0' ]);
$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, note text) USING txtable;
	CREATE INDEX t_note ON t (note);
	INSERT INTO t SELECT k, md5(k::text) FROM generate_series(1, 30000) k;
	CREATE TABLE h AS TABLE t;
	CREATE INDEX ON h (k);
	CREATE VIEW sizes AS SELECT pg_total_relation_size('t') AS bytes;
	CREATE FUNCTION inlined(regclass) RETURNS bigint LANGUAGE sql AS 'SELECT pg_total_relation_size($1)';
	CREATE FUNCTION listed() RETURNS SETOF bigint LANGUAGE sql STABLE AS $$SELECT pg_total_relation_size('t')$$;
	CREATE FUNCTION assigned() RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RETURN pg_total_relation_size('t'); END$$;
	CREATE TABLE names (k int PRIMARY KEY, name regclass) USING txtable;
	INSERT INTO names VALUES (1, 't');
	CREATE ROLE watcher;
	CREATE DATABASE plain;
	END

sub on_disk
{
	my (@patterns) = @_;
	return sum0 map { -s } grep { -f } map { glob $node->data_dir . "/$_" } @patterns;
}

sub size_of
{
	my ($relation) = @_;
	my $file = $node->sql("SELECT pg_relation_filepath('$relation')");
	return on_disk($file, "${file}_*", split /\n/, $node->sql("SELECT path FROM txtable.files('$relation')"));
}

my ($table, $index) = map { size_of($_) } qw(t t_note);
my $indexes = $index + size_of('t_pkey');
my $total = $table + $indexes;
cmp_ok($_, '>', 400_000, 'there are files to count') for $table, $index;
is($node->sql("SELECT pg_table_size('t'), pg_table_size('t_note'), pg_indexes_size('t'), pg_total_relation_size('t')"),
	"$table|$index|$indexes|$total", 'the sizes of a table and its indexes');
is($node->sql("SELECT pg_relation_size('t')"), on_disk($node->sql("SELECT pg_relation_filepath('t')")),
	'pg_relation_size is still that of a fork');

my ($pretty_table, $pretty_index) = split /\|/, $node->sql("SELECT pg_size_pretty($table.), pg_size_pretty($index.)");
like($node->sql('\dt+ t'), qr/\|$pretty_table\|/, '\dt+');
like($node->sql('\di+ t_note'), qr/\|$pretty_index\|/, '\di+');

# Another session's start may write the relation cache's file, so all is asked in one.
my $oid = $node->sql('SELECT oid FROM pg_database WHERE datname = current_database()');
my ($by_name, $by_oid, $pretty, @listing) = split /\n/, $node->sql(<<~"END");
	SELECT pg_database_size('postgres');
	SELECT pg_database_size(${oid}::oid);
	SELECT pg_size_pretty(pg_database_size('postgres'));
	\\l+ postgres
	END
is("$by_name $by_oid", join(' ', (on_disk("base/$oid/*", "txtable/$oid/*/*")) x 2), 'the size of a database');
like("@listing", qr/\|$pretty\|/, '\l+');

# ALTER TABLE ... USING is evaluated with no plan, and so by the server's own functions.
is($node->sql(<<~'END'), 't|t', 'other relations have the sizes that the server gives them');
	CREATE TABLE stock AS SELECT oid::regclass AS name, 0::bigint AS bytes FROM pg_class WHERE relname ~ '^(h|h_k_idx|sizes|pg_am)$';
	ALTER TABLE stock ALTER bytes TYPE bigint USING pg_table_size(name) + 3 * pg_indexes_size(name) + 7 * pg_total_relation_size(name);
	SELECT count(*) = 4, bool_and(bytes = pg_table_size(name) + 3 * pg_indexes_size(name) + 7 * pg_total_relation_size(name)) FROM stock;
	END
is($node->sql('SELECT num_nulls(pg_table_size(0), pg_indexes_size(0), pg_total_relation_size(0), pg_table_size(NULL))'),
	4, 'a relation that is gone has none');
like($node->messages("SELECT pg_database_size('none')"), qr/3D000/, 'a database that does not exist');

my $size = "pg_total_relation_size('t')";
my $of_row = 'pg_total_relation_size(name)';
my %places = (
	'a view' => 'TABLE sizes',
	'an inlined function' => "SELECT inlined('t')",
	'an inlined function in FROM' => 'SELECT * FROM listed()',
	'PL/pgSQL' => 'SELECT assigned()',
	'FROM' => "SELECT * FROM $size",
	'VALUES' => "SELECT max(column1) FROM (VALUES (0), ($size)) v",
	'a subquery' => "SELECT (SELECT $size)",
	'WITH' => "WITH s AS MATERIALIZED (SELECT $size) TABLE s",
	'a condition' => "SELECT $total FROM pg_class WHERE pg_total_relation_size(oid) = $total AND relname = 't'",
	'a join' => "SELECT b FROM names LEFT JOIN (VALUES (0), ($total)) v (b) ON $of_row = b",
	'LIMIT' => "SELECT $total LIMIT ($size = $total)::int",
	'RETURNING' => "INSERT INTO stock VALUES ('t') RETURNING $of_row",
	'MERGE' => "MERGE INTO stock USING (SELECT) s ON false WHEN NOT MATCHED THEN INSERT VALUES (NULL, $size); "
	  . 'SELECT bytes FROM stock WHERE name IS NULL',
	"txtable's scan" => "SELECT $of_row FROM names WHERE $of_row = $total",
	"txtable's aggregate" => "SELECT sum($of_row) FILTER (WHERE $of_row = $total) FROM names HAVING $size = $total",
	"txtable's grouping" => "SELECT DISTINCT $size FROM t WHERE k < 50",
	"txtable's top-N" => "SELECT $of_row FROM names ORDER BY 1 LIMIT 1",
	"txtable's window" => "SELECT sum($of_row) OVER (ORDER BY k) FROM names",
	"txtable's join" => "SELECT max($of_row) FROM names JOIN t USING (k)",
	'a parallel worker' => "SELECT set_config(name, 'on', false) AS unused FROM pg_settings "
	  . "WHERE name IN ('force_parallel_mode', 'debug_parallel_query') \\gset\nSELECT $size");
for my $place (sort keys %places)
{
	is($node->sql($places{$place}), $total, "a call in $place");
}
unlike($node->sql("SELECT pg_get_viewdef('sizes'), ev_action FROM pg_rewrite WHERE ev_class = 'sizes'::regclass"),
	qr/with_files|:funcid \d{5}/, 'a stored view is as it was written');

# Privileges are those of the server's functions, also in a plan that is kept.
my $as_watcher = "SET ROLE watcher; PREPARE size AS SELECT pg_table_size('t'); EXECUTE size; RESET ROLE";
is($node->sql("BEGIN; REVOKE ALL ON SCHEMA txtable FROM PUBLIC; $as_watcher"), $table, 'no right to the table or the schema is needed');
like($node->messages("BEGIN; $as_watcher; REVOKE ALL ON FUNCTION pg_table_size FROM PUBLIC; SET ROLE watcher; EXECUTE size"),
	qr/42501: permission denied for function pg_table_size/, 'a function that is revoked stays so');
like($node->messages("BEGIN; REVOKE CONNECT ON DATABASE plain FROM PUBLIC; SET ROLE watcher; SELECT pg_database_size('plain')"),
	qr/42501: permission denied for database plain/, 'so does a database');
is($node->sql(<<~"END"), join("\n", $table, $node->sql("SELECT pg_relation_size('t')"), $table), 'without the stand-in, the call still works');
	BEGIN; $as_watcher; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA txtable FROM PUBLIC;
	SET ROLE watcher; EXECUTE size; RESET ROLE; EXECUTE size;
	END

# One plan lives through a database's whole history with the extension.
my $core = on_disk("base/$oid/*");
my $files = on_disk("txtable/$oid/*/*");
is($node->sql(<<~"END", 'plain'), "f\nf\nf\nt\nf", 'files count once the extension is there, and no impostor is called');
	PREPARE size AS SELECT pg_database_size('postgres') > $core + $files / 2;
	EXECUTE size;
	CREATE SCHEMA txtable;
	CREATE FUNCTION txtable.named_database_size_with_files(name) RETURNS bigint LANGUAGE sql RETURN 1e15;
	EXECUTE size;
	DROP FUNCTION txtable.named_database_size_with_files;
	DROP SCHEMA txtable;
	CREATE EXTENSION txtable VERSION '1.0';
	EXECUTE size;
	ALTER EXTENSION txtable UPDATE;
	EXECUTE size;
	DROP EXTENSION txtable;
	EXECUTE size;
	END

# txtable.buckets goes by the manifest, which is told here of one more file: a delta of so many gigabytes.
my %claimed = (within => 7, beyond => 9, far_beyond => 10_000);
$node->sql("CREATE TABLE $_ (k int PRIMARY KEY) USING txtable WITH (buckets = 2); INSERT INTO $_ VALUES (1); SELECT txtable.flush('$_')")
  for keys %claimed;
my %forks = map { $_ => $node->data_dir . '/' . $node->sql("SELECT pg_relation_filepath('$_')") } keys %claimed;
$node->stop;
run_log([ 'pg_checksums', '--disable', '--no-sync', $node->data_dir ]);
Txtable::Fork->load($forks{$_})->add_delta(bytes => $claimed{$_} << 30)->save for keys %claimed;
$node->start;
is($node->sql("SELECT tablename, advice, count(*) FROM txtable.buckets WHERE tablename ~ 'within|beyond' GROUP BY 1, 2 ORDER BY 1"),
	"beyond|large: set buckets = 16, or partition the table|2\nfar_beyond|large: set buckets = 4096, or partition the table|2\nwithin||2",
	'buckets that average over 4 GB are advised to be of 1 GB or less');
$node->sql('DROP TABLE ' . join ', ', keys %claimed);

# What cannot be read has the size of its forks.
my $temporary = "CREATE TEMP TABLE scratch USING txtable AS TABLE h";
is($node->sql("$temporary; SELECT pg_table_size('scratch') = txtable.table_size('scratch')"), 't', 'a temporary table');
my $holder = $node->hold($temporary);
is($node->sql("SELECT bool_and(pg_table_size(oid) <= 16384) FROM pg_class WHERE relname = 'scratch'"), 't', "another session's");
$node->end_jobs($holder);

$node->sql('CREATE UNLOGGED TABLE unlogged USING txtable AS TABLE h; CREATE INDEX ON unlogged (k)');
$node->backup('backup');
my $standby = $node->restore('standby', 'backup', has_streaming => 1);
is($standby->sql("SELECT $size, pg_total_relation_size('unlogged') < 100000"), "$total|t", 'on a standby');

$_->has_clean_log for $node, $standby;
done_testing();
