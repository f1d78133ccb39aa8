# Citus, on a coordinator and two workers: docs/scale-out.md.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my ($share) = run_command([qw(pg_config --sharedir)]);
plan skip_all => 'Citus is not installed' unless -f "$share/extension/citus.control";

my @nodes = map {
	Txtable::Node->create(
		$_,
		allows_streaming => 'logical',
		conf => [
			"shared_preload_libraries = 'citus, txtable'", 'citus.enable_statistics_collection = off',
			"listen_addresses = '127.0.0.1'", "citus.local_hostname = '127.0.0.1'",
			"citus.node_conninfo = 'sslmode=disable'", 'citus.node_connection_timeout = 180s',
			'citus.shard_count = 4', 'max_connections = 100',
			'max_prepared_transactions = 100', "wal_retrieve_retry_interval = '100ms'"
		])
} qw(coordinator worker1 worker2);
my ($coordinator, @workers) = @nodes;

$_->sql('SET default_table_access_method = txtable; CREATE EXTENSION citus') for @nodes;
$coordinator->sql("SELECT citus_set_coordinator_host('127.0.0.1', @{[ $coordinator->port ]})");
$coordinator->sql("SELECT citus_add_node('127.0.0.1', @{[ $_->port ]})") for @workers;

sub sql { my ($sql) = @_; return $coordinator->sql($sql); }

# Makes a table that Citus spreads, and a txtable table that stays on the coordinator as its twin.
sub create_pair
{
	my ($name, $columns, $options, $how) = @_;

	sql("CREATE TABLE $_ ($columns) USING txtable WITH ($options)") for $name, "${name}_twin";
	sql('SELECT ' . ($how // "create_distributed_table('$name', 'k')"));
	return;
}

sub agrees
{
	my ($table, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($coordinator->differences("TABLE $table", "TABLE ${table}_twin"), '', "$table: $name");
}

# Runs the statements, in which @ stands for the table, on a node and on the twin.
sub write_both
{
	my ($table, $statements, $node) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	($node // $coordinator)->sql($statements =~ s/@/$table/gr);
	sql($statements =~ s/@/${table}_twin/gr);
	return agrees($table, $statements =~ s/\n.*//sr);
}

sub is_refused
{
	my ($node, $statement, $table, $hint) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($node->messages($statement), qr/ERROR:  0A000: .*Citus.*"$table".*HINT:  .*$hint/s,
		$node->name . ' refuses ' . $statement =~ s/\n.*//sr);
}

# The distinct answers of the table's shards and replicas.
sub ask_shards
{
	my ($table, $query) = @_;
	return sql("SELECT DISTINCT result FROM run_command_on_placements('$table', \$\$$query\$\$) ORDER BY 1");
}

# The shard that has key 1, its worker, and the other worker.
sub plan_move
{
	my ($table) = @_;
	my $shard = sql("SELECT get_shard_id_for_distribution_column('$table', 1)");
	my $port = sql("SELECT nodeport FROM pg_dist_shard_placement WHERE shardid = $shard");

	return ($shard, $workers[0]->port == $port ? @workers : reverse @workers);
}

sub move_statement
{
	my ($shard, $from, $to, $mode) = @_;
	return sprintf "SELECT citus_move_shard_placement(%d, '127.0.0.1', %d, '127.0.0.1', %d, '%s'); "
	  . 'CALL citus_cleanup_orphaned_resources()', $shard, $from->port, $to->port, $mode;
}

# Partial upserts

my %engines = (
	last_row => 'merge_engine = last_row',
	first_row => 'merge_engine = first_row',
	versioned => 'merge_engine = versioned, version_column = v',
	grouped => "merge_engine = versioned, version_groups = 'v(a, c)'",
	aggregation => "merge_engine = aggregation, aggregates = 'a=sum, b=last_value, c=listagg, v=max'");
my $columns = "k int PRIMARY KEY, gone int, a int, b text DEFAULT 'unset', c text, v int DEFAULT 5";
my $whole_rows = "INSERT INTO @ SELECT n, n, 'b' || n, 'c' || n, n % 10 FROM generate_series(1, 40) n";

sql(<<~'END');
	CREATE TABLE source (k int, other int, a int);
	SELECT create_distributed_table('source', 'k');
	INSERT INTO source SELECT n, 50 - n, n * 100 FROM generate_series(1, 45) n;
	END
for my $engine (sort keys %engines)
{
	create_pair($engine, $columns, $engines{$engine});
	sql("ALTER TABLE $_ DROP gone") for $engine, "${engine}_twin";
	write_both($engine, $whole_rows);
	write_both($engine, $_) for
	  'INSERT INTO @ (k, a) VALUES (1, 11); INSERT INTO @ (k, a) VALUES (101, 11)',
	  'INSERT INTO @ (a, k) VALUES (12, 2), (13, 3), (14, 3), (15, 102)',
	  'INSERT INTO @ (k, b, c) VALUES (4, DEFAULT, DEFAULT)',
	  "INSERT INTO @ (k, b, c) VALUES (5, DEFAULT, 'c'), (6, 'b', DEFAULT), (7, 'b', 'c')",
	  'INSERT INTO @ (k, a) SELECT k, a FROM source',
	  'INSERT INTO @ (k, a) SELECT other, a FROM source',
	  'INSERT INTO @ (k, a) SELECT n, -n FROM generate_series(30, 60) n',
	  'INSERT INTO @ (k, a) SELECT k, a + 1 FROM source ORDER BY k LIMIT 20',
	  'INSERT INTO @ (k, a) SELECT n, 7 FROM generate_series(35, 65) n RETURNING *',
	  'WITH new AS (INSERT INTO @ (k, a) VALUES (11, 1), (12, 2) RETURNING k) SELECT count(*) FROM new',
	  'PREPARE p (int) AS INSERT INTO @ (k, a) VALUES ($1, -1);' . join('', map { "EXECUTE p($_);" } 11 .. 19),
	  'PREPARE p (int) AS INSERT INTO @ (k, a) SELECT k, $1 FROM source;' . join('', map { "EXECUTE p($_);" } 1 .. 7),
	  'INSERT INTO @ (k, a) VALUES (21, 1), (121, 1) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a',
	  "COPY @ FROM STDIN (FORMAT csv);\n22,1,x,,9\n122,1,x,y,9\n\\.\n";

	# A worker writes to its own shards in its own process, here by COPY under an unrelated statement.
	write_both($engine, <<~'END', $_) for @workers;
		BEGIN; INSERT INTO @ (k, a) VALUES (23, 1); INSERT INTO @ (k, a) VALUES (24, 2), (25, 3), (26, 4);
		INSERT INTO @ (k, a) SELECT n, 5 FROM generate_series(25, 70) n;
		DO $$BEGIN
			INSERT INTO @ (k, c) SELECT n, 'do' FROM generate_series(1, 30) n;
			INSERT INTO @ (k, a) SELECT n, 6 FROM generate_series(20, 50) n;
		END$$;
		COMMIT
		END
}
like(sql("EXPLAIN INSERT INTO last_row (k, a) SELECT $_->[0]"), $_->[1], "INSERT ... SELECT has run as $_->[1]") for
  [ 'k, a FROM source', qr/Write Path: blind/i ],
  [ 'other, a FROM source', qr/method: repartition/ ],
  [ '1, 1', qr/method: pull to coordinator/ ];

my $partial_copy = "COPY @ (k, a) FROM STDIN (FORMAT csv);\n1,1\n200,2\n\\.\n";
is_refused($_, $partial_copy =~ s/@/last_row/r, 'last_row', qr/INSERT INTO public.last_row \(k, a\) SELECT k, a FROM staged/)
  for $coordinator, $workers[0];
is_refused($coordinator, $partial_copy =~ s/@/$_/r, $_, 'staged') for qw(versioned grouped aggregation);
write_both('first_row', $partial_copy);
write_both('aggregation', "COPY @ (k, b, v) FROM STDIN (FORMAT csv);\n1,x,1\n200,y,2\n\\.\n");
write_both('last_row',
	'CREATE TEMP TABLE staged (k int, a int);' . ($partial_copy =~ s/@/staged/r)
	  . "\nINSERT INTO @ (k, a) SELECT k, a FROM staged");

create_pair('mirror', 'k int PRIMARY KEY, a int, v bigint, gone boolean DEFAULT false',
	'merge_engine = versioned, version_column = v, delete_column = gone');
write_both('mirror', $_) for
  'INSERT INTO @ (k, a, v) SELECT n, n, -5 FROM generate_series(1, 40) n',
  'INSERT INTO @ (k, v, gone) VALUES (1, -4, true), (2, -6, true), (50, -4, true)',
  "COPY @ FROM STDIN (FORMAT csv);\n3,,-4,t\n4,0,-4,f\n1,0,-5,f\n50,0,-5,f\n\\.\n";
write_both('mirror', 'BEGIN; INSERT INTO @ (k, v, gone) SELECT n, -3, n % 2 = 0 FROM generate_series(10, 30) n; COMMIT',
	$workers[0]);

sql(<<~'END');
	CREATE TABLE stamped (k bigserial PRIMARY KEY, a int, born timestamptz DEFAULT now(), day date DEFAULT current_date,
	  n bigserial) USING txtable;
	SELECT create_distributed_table('stamped', 'k');
	INSERT INTO stamped VALUES (1, 1, '2000-01-01', NULL, 0);
	INSERT INTO stamped (a, day, n) VALUES (2, NULL, 0), (3, NULL, 0);
	SET citus.enable_ddl_propagation = off;
	CREATE VIEW restamped AS TABLE stamped;
	ALTER VIEW restamped ALTER born SET DEFAULT '2001-01-01';
	END
is(sql("SELECT k, a, born > '2020-01-01' FROM stamped ORDER BY k"), "1|2|f\n2|3|t", 'a shard stamps only new rows');
is_refused($coordinator, "INSERT INTO $_", 'stamped', 'ON CONFLICT') for
  'stamped (k, day) VALUES (1, NULL)', 'stamped (k, n) VALUES (1, 0)', 'restamped (k, day, n) VALUES (1, NULL, 0)';

for my $name (qw(parted parted_twin))
{
	sql("CREATE TABLE $name (k int, a int, b text DEFAULT 'unset', PRIMARY KEY (k)) PARTITION BY RANGE (k) "
		  . "USING txtable WITH (buckets = 2); CREATE TABLE ${name}_low PARTITION OF $name FOR VALUES FROM (0) TO (20)");
	sql("SELECT create_distributed_table('$name', 'k')") if $name eq 'parted';
	sql("CREATE TABLE ${name}_high PARTITION OF $name DEFAULT");
}
write_both('parted', "INSERT INTO @ SELECT n, n, 'b' FROM generate_series(1, 30) n; "
	  . 'INSERT INTO @ (k, a) SELECT n, 0 FROM generate_series(10, 40) n; INSERT INTO @ (k, a) VALUES (1, 0)');
is_refused($coordinator, $partial_copy =~ s/@/parted/r, 'parted', 'staged');

# Options

my $options = q{SELECT reloptions FROM pg_class WHERE oid = '%s'::regclass};
sql("ALTER TABLE $_") for "versioned SET (retention = '3 days')", 'versioned SET (buckets = 2), RESET (changelog)',
  'versioned RENAME v TO w', 'versioned RENAME w TO v';
is_refused($coordinator, 'ALTER TABLE versioned SET (buckets = 3), ADD d int', 'versioned', 'of their own');
for my $table (qw(versioned parted_high))
{
	my $wanted = sql(sprintf $options, $table);
	like($wanted, qr/buckets=2/, "$table has its options");
	is(ask_shards($table, $options), $wanted, 'and so have its shards');
	is($workers[0]->sql(sprintf $options, $table), $wanted, 'and its shell on a worker');
}

# Each node has its own default engine.
sql("CREATE TABLE converted (k int PRIMARY KEY); SELECT create_distributed_table('converted', 'k')");
is_refused($coordinator, 'ALTER TABLE converted SET ACCESS METHOD txtable', 'converted', 'merge_engine = last_row');
is_refused($coordinator, 'ALTER TABLE converted SET ACCESS METHOD txtable, SET (merge_engine = strict), ADD d int',
	'converted', 'of their own');
sql('ALTER TABLE converted SET ACCESS METHOD txtable, SET (merge_engine = strict)');
is_refused($coordinator, 'ALTER TABLE converted RESET (merge_engine)', 'converted', 'Name the engine');
is(ask_shards('converted', $options), '{merge_engine=strict}', 'a conversion that names the engine reaches the shards');
sql('DROP TABLE converted');

# A table is adopted as a whole or not at all, wherever its shards are and whenever they move.
my $kind = q{SELECT amname || ARRAY(SELECT unnest(reloptions) ORDER BY 1)::text FROM pg_class c JOIN pg_am a ON a.oid = relam
	WHERE c.oid = '%s'::regclass};
my %kinds = (
	(map { $_ => 'txtable{buckets=1,merge_engine=first_row}' } qw(empty_local empty_spread)),
	(map { $_ => 'heap{}' } qw(full_local full_spread on_heap)),
	own_engine => 'txtable{buckets=1,merge_engine=strict}');
sql(<<~"END");
	SELECT citus_set_node_property('127.0.0.1', @{[ $coordinator->port ]}, 'shouldhaveshards', true);
	CREATE TABLE adopter (k int, d int, PRIMARY KEY (k, d)) PARTITION BY LIST (d)
	  USING txtable WITH (merge_engine = first_row, buckets = 1, adopt_partitions = on);
	SELECT create_distributed_table('adopter', 'k', colocate_with => 'none');
	SELECT citus_set_node_property('127.0.0.1', @{[ $coordinator->port ]}, 'shouldhaveshards', false);
	SELECT format('CREATE TABLE %s (LIKE adopter)', t) FROM unnest('{empty_local, empty_spread, full_local, full_spread}'::text[]) t \\gexec
	SELECT create_distributed_table(t, 'k', colocate_with => 'adopter') FROM unnest('{empty_spread, full_spread}'::regclass[]) t;
	INSERT INTO full_local VALUES (1, 3);
	INSERT INTO full_spread VALUES (1, 4);
	ALTER TABLE adopter ATTACH PARTITION empty_local FOR VALUES IN (1);
	ALTER TABLE adopter ATTACH PARTITION empty_spread FOR VALUES IN (2);
	ALTER TABLE adopter ATTACH PARTITION full_local FOR VALUES IN (3);
	ALTER TABLE adopter ATTACH PARTITION full_spread FOR VALUES IN (4);
	CREATE TABLE on_heap PARTITION OF adopter FOR VALUES IN (5) USING heap;
	BEGIN;
	SELECT count(*) FROM adopter;
	CREATE TABLE own_engine PARTITION OF adopter FOR VALUES IN (6) WITH (merge_engine = strict);
	COMMIT;
	END
my $on_worker = sql("SELECT min(shardid) FROM citus_shards WHERE table_name = 'adopter'::regclass AND nodeport = " . $workers[0]->port);
sql(move_statement($on_worker, @workers, 'block_writes'));
is(join(' ', ask_shards($_, $kind), $coordinator->sql(sprintf $kind, $_), $workers[0]->sql(sprintf $kind, $_)),
	join(' ', ($kinds{$_}) x 3), "$_: its shards and its shells are alike")
  for sort keys %kinds;
sql('DROP TABLE adopter');

# Reference tables

create_pair('lookup', $columns =~ s/gone int,//r, 'buckets = 1', "create_reference_table('lookup')");
write_both('lookup', "$whole_rows; INSERT INTO @ (k, a) VALUES (1, 0), (41, 0)");
write_both('lookup', 'INSERT INTO @ (k, a) VALUES (2, 0) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a', $workers[0]);
is_refused($workers[0], $_, 'lookup', 'coordinator') for 'INSERT INTO lookup VALUES (1)', "COPY lookup FROM STDIN;\n\\.\n";
sql('ALTER TABLE lookup ADD born timestamptz DEFAULT now()');
is_refused($coordinator, 'INSERT INTO lookup (k, a) VALUES (1, 0)', 'lookup', 'ON CONFLICT');
sql('ALTER TABLE lookup DROP born');

# Each row is written by all five clients at about the same time, and by none later.
sql('CREATE SEQUENCE turn');
$coordinator->run_clients('replicas', '--transactions=40 --max-tries=1',
	upsert => "INSERT INTO lookup (k, a) VALUES (nextval('turn') / 5, :client_id)");
unlike(ask_shards('lookup', 'SELECT sum(hashtext(r::text)) FROM %s r'), qr/\n|ERROR/, 'replicas agree after racing upserts');

# Commits that span shards

create_pair('counters', 'k int PRIMARY KEY, n int', "merge_engine = aggregation, aggregates = 'n=sum'");
$coordinator->run_clients('sums', '--transactions=10 --max-tries=1',
	add => 'INSERT INTO counters SELECT k, 1 FROM generate_series(1, 8) k');
is(sql('SELECT count(*), min(n), max(n) FROM counters'), '8|50|50', 'commits of sums do not deadlock');

$_->sql("ALTER SYSTEM SET deadlock_timeout = '20ms'; SELECT pg_reload_conf()") for @workers;
my $holder = $coordinator->hold('BEGIN; UPDATE last_row SET a = 0 WHERE k = 1');
like($coordinator->messages('INSERT INTO last_row (k, a) SELECT n, 0 FROM generate_series(1, 40) n'),
	qr/55P03/, 'a shard that is being prepared does not wait for ever');
$coordinator->end_jobs($holder);
$_->sql('ALTER SYSTEM RESET deadlock_timeout; SELECT pg_reload_conf()') for @workers;
agrees('last_row', 'nothing of that is stored');

# History, streams and maintenance.  The shell of "late" keeps the rows from before it was distributed.

sql(<<~'END');
	CREATE TABLE late (k int PRIMARY KEY, a int) USING txtable;
	CREATE INDEX late_a ON late (a);
	INSERT INTO late VALUES (1, 1);
	SELECT txtable.create_stream('late', 's');
	END
is_refused($coordinator, "SET txtable.as_of = 'now'; SELECT create_distributed_table('late', 'k')", 'late', 'shards');
sql("SELECT create_distributed_table('late', 'k')");

# Every function that takes a table, so that a new one must be refused or listed here.
my @calls = split /\n/, sql(<<~'END');
	SELECT format('SELECT * FROM txtable.%s(%s)', proname, string_agg(CASE type::regtype::text
		WHEN 'regclass' THEN '''@''' WHEN 'anyelement' THEN 'NULL::@' WHEN 'text' THEN '''s'''
		WHEN 'timestamp with time zone' THEN 'now()' ELSE '1::' || type::regtype END, ', ' ORDER BY place))
	FROM pg_proc, unnest(proargtypes::oid[]) WITH ORDINALITY a (type, place)
	WHERE pronamespace = 'txtable'::regnamespace AND proargtypes[0] IN ('regclass'::regtype, 'anyelement'::regtype)
		AND place <= pronargs - pronargdefaults AND proname !~ '_status$|_size_with_files$|^drop_stream$'
	GROUP BY oid, proname ORDER BY 1
	END
cmp_ok(scalar @calls, '>', 20, 'the functions are found');
for my $statement (
	@calls,
	'SELECT * FROM txtable.timestamp_as_of(NULL::@, now()) WHERE k = 1',
	'SELECT txtable.timestamp_as_of(NULL::@, now())',
	'SELECT * FROM source s, txtable.version_as_of(NULL::@, s.k)',
	map { "SET txtable.as_of = 'now'; $_" } 'TABLE @', 'SELECT * FROM @ WHERE k = 1', 'COPY @ TO STDOUT',
	'SELECT * FROM source WHERE a IN (SELECT max(a) FROM @)', 'INSERT INTO source SELECT a FROM @',
	"COPY @ FROM STDIN;\n\\.\n")
{
	is_refused($coordinator, $statement =~ s/@/late/gr, 'late', 'run_command_on_placements');
}
for my $table (qw(lookup parted late))
{
	for my $node ($coordinator, $workers[1])
	{
		is_refused($node, $_ =~ s/@/$table/gr, $table, 'run_command_on_placements') for q{SELECT txtable.compact('@')},
		  q{SELECT txtable.latest_timestamp('@')}, 'SELECT * FROM txtable.timestamp_as_of(NULL::@, now())',
		  "PREPARE p AS TABLE @; EXECUTE p; SET txtable.as_of = 'now'; EXECUTE p";
	}
}
like($coordinator->messages("SET txtable.as_of = 'now'; DELETE FROM late"), qr/25006/, 'txtable.as_of forbids writes');
is(sql("SET txtable.as_of = 'now'; SELECT count(*) FROM source JOIN lookup_twin USING (k)"), 41,
	'txtable.as_of still serves other tables');
is(sql(<<~'END'), "distributed by Citus||\ndistributed by Citus|\nlost", 'the views give no figures of a shell');
	SELECT status, total_bytes, latest_version FROM txtable.tables WHERE tablename = 'late';
	SELECT status, total_bytes FROM txtable.indexes WHERE indexname = 'late_a';
	SELECT status FROM txtable.streams;
	SELECT * FROM txtable.buckets WHERE tablename = 'late';
	END
is(sql("SELECT txtable.drop_stream('late', 's') \\g /dev/null\nSELECT count(*) FROM txtable.streams"), 0,
	'a stream from before can be dropped');

for my $statement ("SELECT txtable.compact('late')", 'SELECT * FROM txtable.version_as_of(NULL::late, 1)',
	"SELECT txtable.check_conversion('source')")
{
	my ($advice) = $coordinator->messages($statement) =~ /HINT: .* SELECT \* (FROM .*\$\$\))/;
	is(sql("SELECT count(*) FILTER (WHERE success), count(*) $advice"), '4|4', "the hint works: $advice");
}

# Rows that expire.  The shell has some that are due, and nothing may come of those.

sql(<<~'END');
	CREATE TABLE visits (k int PRIMARY KEY, seen date) USING txtable WITH (ttl = '1 day', ttl_column = seen, auto_maintenance = off);
	INSERT INTO visits SELECT n, '2000-01-01' FROM generate_series(1, 40) n;
	SELECT create_distributed_table('visits', 'k', colocate_with => 'none');
	INSERT INTO visits SELECT n, '2999-01-01' FROM generate_series(1, 20) n;
	END
is(sql(q{SELECT sum(result::int) FROM run_command_on_placements('visits', $$SELECT txtable.apply_ttl('%s')$$)}), 20,
	'the shards apply a ttl when they are asked');
sql("INSERT INTO visits SELECT n, '2000-01-01' FROM generate_series(11, 30) n; ALTER TABLE visits RESET (auto_maintenance)");
$coordinator->wait_until('SELECT count(*) = 0 FROM visits WHERE seen < now()');
is(sql('SELECT count(*), max(k) FROM visits'), '10|10', 'and by themselves');

# The lock stops a move just short of its end.  A due row is put into the copy alone, and into a table beside it.
{
	my ($shard, $from, $to) = plan_move('visits');
	my $pause = $coordinator->hold("BEGIN; SELECT lock_shard_metadata(5, ARRAY[$shard])");
	my $move = $coordinator->spawn(move_statement($shard, $from, $to, 'force_logical'));

	$coordinator->wait_until("SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted");
	$to->sql(<<~"END");
		CREATE TABLE beside (k int PRIMARY KEY, seen date) USING txtable WITH (ttl = '1 day', ttl_column = seen);
		INSERT INTO visits_$shard VALUES (-1, '2000-01-01');
		END
	$to->wait_until("SELECT unflushed_commits = 0 FROM txtable.table_status('visits_$shard')");
	$to->sql("INSERT INTO beside VALUES (1, '2000-01-01')");
	$to->wait_until('SELECT count(*) = 0 FROM beside');
	is($to->sql("SELECT count(*) FROM visits_$shard WHERE k = -1"), 1, 'nothing expires in a copy that a move is filling');
	$coordinator->end_jobs($pause);
	$move->{harness}->finish;
	$coordinator->wait_until('SELECT count(*) = 10 FROM visits');
}

sql("ALTER TABLE lookup ADD seen date; ALTER TABLE lookup SET (ttl = '1 day', ttl_column = seen)");
is_refused($coordinator, $_, 'lookup', 'RESET') for 'INSERT INTO lookup VALUES (1)', 'UPDATE lookup SET a = 1';

# Queries

sql(<<~'END');
	CREATE TABLE big (k int PRIMARY KEY, a int, b text) USING txtable;
	CREATE TABLE big_twin (LIKE big INCLUDING INDEXES);
	SELECT create_distributed_table('big', 'k', colocate_with => 'none');
	INSERT INTO big_twin SELECT n, n % 50, md5(n::text) FROM generate_series(1, 40000) n;
	INSERT INTO big TABLE big_twin;
	ANALYZE big;
	END
is(ask_shards('big', "SELECT txtable.compact('%s')"), '', 'shards are compacted');
like(sql('EXPLAIN SELECT a, sum(k) FROM big GROUP BY a'), qr/Task.*TxAggregate/s, 'shards run the vector engine');
for my $query (
	'SELECT a, count(*), sum(k), max(b) FROM big GROUP BY a',
	'SELECT k, b FROM big ORDER BY b LIMIT 5',
	'SELECT count(*) FROM big x JOIN big y USING (k) WHERE x.a < 10',
	'SELECT a FROM big WHERE k < 30 EXCEPT SELECT k FROM big WHERE a = 3',
	'SELECT count(*) FROM big x WHERE a > (SELECT avg(a) - k % 2 FROM big y WHERE y.k = x.k GROUP BY k)',
	'SELECT l.b, count(*) FROM big JOIN lookup_twin l ON l.k = big.a GROUP BY 1',
	'SELECT k, rank() OVER (PARTITION BY a ORDER BY b) FROM big ORDER BY k LIMIT 9')
{
	is(sql("SELECT * FROM ($query) q ORDER BY q::text"),
		sql("SELECT * FROM (@{[ $query =~ s/big/big_twin/gr ]}) q ORDER BY q::text"), $query);
}

# Sizes

is(sql(<<~'END'), '4|t|t|t', "Citus's sizes and the rebalancer's weights count the files");
	SET citus.rebalancer_by_disk_size_base_cost = 0;
	SELECT count(*), bool_and(shard_size > result::bigint), bool_and(citus_shard_cost_by_disk_size(shardid) > result::bigint),
		citus_total_relation_size('big') > sum(result::bigint)
	FROM run_command_on_placements('big', $$SELECT sum(bytes) FROM txtable.files('%s') WHERE current$$)
		JOIN citus_shards USING (shardid)
	WHERE result::bigint > 100000
	END

# Moves.  The tables are colocated, so their shards move together, and their twins are written in the same transactions.

my @moved = (sort(keys %engines), 'counters', 'mirror');
my $upserts = join '', map { "INSERT INTO $_ (k, a, c, v) VALUES (:k, :a, :a, :v);\n" } map { ($_, "${_}_twin") } sort keys %engines;
my $deletes = join '', map { "DELETE FROM $_ WHERE k = :k;\n" } map { ($_, "${_}_twin") } sort keys %engines;
my $draw = "\\set k random(1, 60) * 2 + :client_id\n\\set a random(1, 9)\n\\set v random(1, 20)\n";
my $script = $coordinator->basedir . '/load';

sql(<<~'END');
	DROP TABLE big, late, visits, stamped, parted CASCADE;
	CREATE TABLE progress (client int);
	CREATE TABLE stop ();
	INSERT INTO counters_twin TABLE counters;
	END

# Rows that no plain INSERT would leave as they are.  The clients add more of them.
write_both('grouped', 'INSERT INTO @ (k) SELECT generate_series(200, 220); UPDATE @ SET a = k WHERE k >= 200');
write_both('mirror', 'INSERT INTO @ (k, v) SELECT generate_series(200, 220), 1; UPDATE @ SET gone = true WHERE k >= 200');
append_to_file($script, <<~"END");
	SELECT 1 / (1 - count(*)) FROM stop;
	$draw
	BEGIN;
	$upserts
	\\if :v = 1
	$deletes
	\\endif
	INSERT INTO counters SELECT k, 1 FROM generate_series(1, 8) k;
	INSERT INTO counters_twin SELECT k, 1 FROM generate_series(1, 8) k;
	SELECT nextval('turn') AS turn \\gset
	INSERT INTO mirror VALUES (:k, :a, :turn, :a < 3);
	INSERT INTO mirror_twin VALUES (:k, :a, :turn, :a < 3);
	INSERT INTO grouped (k, a, v) VALUES (:turn + 1000, 1, NULL) ON CONFLICT DO NOTHING;
	INSERT INTO grouped_twin (k, a, v) VALUES (:turn + 1000, 1, NULL) ON CONFLICT DO NOTHING;
	INSERT INTO progress VALUES (:client_id);
	COMMIT;
	END
my $load = IPC::Run::start(
	[ qw(pgbench --no-vacuum --client=2 --random-seed=1 --time=3600 --max-tries=100), "--file=$script", $coordinator->connstr('postgres') ],
	'<', \undef, '>&', \my $report);

sub await_writes
{
	my $done = sql('SELECT count(*) FROM progress');
	return $coordinator->wait_until("SELECT count(*) > $done + 5 FROM progress");
}

for my $mode (qw(force_logical block_writes))
{
	my ($shard, $from, $to) = plan_move('last_row');

	await_writes();
	sql(move_statement($shard, $from, $to, $mode));
	is((plan_move('last_row'))[1]->name, $to->name, "the shards have moved by $mode");
}
await_writes();
sql('INSERT INTO stop DEFAULT VALUES');
$load->finish;
is(scalar(() = $report =~ /division by zero/g), 2, 'both clients wrote until they were stopped') or diag $report;
for my $table (@moved)
{
	agrees($table, 'no write was lost or folded twice');
	is(ask_shards($table, "SELECT count(*) FROM txtable.verify('%s')"), 0, "$table: the shards are sound");
}

$_->has_clean_log for @nodes;
done_testing();
