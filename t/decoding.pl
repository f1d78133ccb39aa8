# Logical decoding gives for a txtable table what it gives for a heap twin.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', allows_streaming => 'logical', conf => ['logical_decoding_work_mem = 64kB']);

# The idle slot keeps the catalogs from being pruned.  With heap tables too, the server misreads a
# catalog row that takes the place of one which the same transaction made and rolled back.
$node->sql(<<~'END');
	SELECT pg_create_logical_replication_slot('idle', 'test_decoding');
	SELECT pg_create_logical_replication_slot('slot', 'test_decoding', false, true);
	CREATE FUNCTION noise(bytes int) RETURNS text
		RETURN (SELECT string_agg(md5(n::text), '') FROM generate_series(1, bytes / 32) n);
	END

# The checkpoint lets the slot let go of the WAL so far, which every call would read again.
sub decoded
{
	my ($options) = @_;
	return $node->sql("CHECKPOINT; SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL, "
		  . "'include-xids', 'off', 'skip-empty-xacts', 'on'@{[ $options // '' ]})");
}

# In a script, [text] is for heap alone and {text} for txtable alone.  TABLE t (...) {options} makes
# a table that is logged.  Errors are part of the result.
sub output_of
{
	my ($method, $script) = @_;
	my ($own, $other) = $method eq 'heap' ? ('\[(.*?)\]', '\{.*?\}') : ('\{(.*?)\}', '\[.*?\]');
	my $errors;

	$script =~ s/^(TABLE .*?\))(?: \{(.*)\})?;$/CREATE $1 {WITH (changelog = on@{[ $2 ? ", $2" : '' ]})};/mg;
	$script =~ s/$other//gs;
	$script =~ s/$own/$1/gs;
	$node->psql(
		'postgres', <<~"END", on_error_stop => 0, stderr => \$errors, extra_params => [ '-v', 'VERBOSITY=sqlstate' ]);
		SET client_min_messages = error;
		DROP SCHEMA IF EXISTS s CASCADE;
		CREATE SCHEMA s;
		SET search_path = s, public;
		SET default_table_access_method = $method;
		$script
		END
	return ($errors =~ s/^psql:<stdin>:\d+: //mgr) . "\n" . decoded();
}

# A batch that has spilled comes in key order, so only the order of each key's changes is compared.
sub by_key
{
	my @lines = split /\n/, shift;
	my @keys = map { /k\[integer\]:(\d+)/ ? $1 : -1 } @lines;
	return join "\n", @lines[ sort { $keys[$a] <=> $keys[$b] || $a <=> $b } 0 .. $#lines ];
}

sub decodes_as_heap
{
	my ($name, $script, %params) = @_;
	my $arrange = $params{arrange} // sub { shift };
	my ($ours, $heap) = map { $arrange->(output_of($_, $script)) } qw(txtable heap);
	my @errors = $heap =~ /^ERROR: +(\w+)/mg;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	ok($heap =~ /^table /m && "@errors" eq ($params{errors} // ''), "$name: the script runs") || diag(substr $heap, 0, 500);
	return is_deeply([ split /\n/, $ours ], [ split /\n/, $heap ], $name);
}

my $overwrite = '[ON CONFLICT (k) DO UPDATE SET a = excluded.a, b = excluded.b]';
my $table = 'TABLE t (k int PRIMARY KEY, a int, b text)';

for my $identity ('DEFAULT', 'FULL', 'NOTHING', 'USING INDEX t_u')
{
	decodes_as_heap("locked writes, identity $identity", <<~"END");
		TABLE t (k int PRIMARY KEY, u int NOT NULL, a int, b text);
		CREATE UNIQUE INDEX t_u ON t (u);
		ALTER TABLE t REPLICA IDENTITY $identity;
		INSERT INTO t VALUES (3, 30, NULL, 'c'), (1, 10, 1, 'a'), (2, 20, 2, NULL);
		{SELECT txtable.compact('t');}
		UPDATE t SET a = 5 WHERE k = 1;
		UPDATE t SET k = 4 WHERE k = 2;
		UPDATE t SET u = 31 WHERE k = 3;
		INSERT INTO t VALUES (3, 32, 3, 'again') [ON CONFLICT (k) DO UPDATE SET (u, a, b) = (32, 3, 'again')];
		INSERT INTO t VALUES (1, 11), (5, 50) ON CONFLICT DO NOTHING;
		INSERT INTO t VALUES (1, 11), (6, 60) ON CONFLICT (k) DO UPDATE SET a = t.a + 1;
		MERGE INTO t USING (VALUES (5)) v (k) ON t.k = v.k WHEN MATCHED THEN DELETE;
		BEGIN;
		UPDATE t SET b = 'first' WHERE k = 6;
		UPDATE t SET b = b || ' second' WHERE k = 6;
		DELETE FROM t WHERE k = 6;
		COMMIT;
		DELETE FROM t WHERE k = 3;
		TRUNCATE t;
		END

	next if $identity =~ /INDEX/;
	decodes_as_heap("blind writes, identity $identity", <<~"END");
		$table;
		ALTER TABLE t REPLICA IDENTITY $identity;
		INSERT INTO t SELECT k * 7 % 20, k, 'first' FROM generate_series(1, 10) k;
		{SELECT txtable.compact('t');}
		INSERT INTO t SELECT k * 3 % 20, k, NULL FROM generate_series(1, 15) k $overwrite;
		BEGIN;
		INSERT INTO t (k, b) VALUES (7, 'partial'), (99, 'new') [ON CONFLICT (k) DO UPDATE SET b = excluded.b];
		INSERT INTO t (k, a) VALUES (99, 1), (7, 2) [ON CONFLICT (k) DO UPDATE SET a = excluded.a];
		INSERT INTO t VALUES (7, 0, 'whole') $overwrite;
		INSERT INTO t (k, a) VALUES (7, 3) ON CONFLICT (k) DO UPDATE SET a = excluded.a;
		COMMIT;
		END
}

decodes_as_heap('a key that is equal but not the same', <<~'END');
	TABLE t (k numeric PRIMARY KEY, a int);
	INSERT INTO t VALUES (1.0, 1);
	INSERT INTO t VALUES (1.00, 2) [ON CONFLICT (k) DO UPDATE SET k = excluded.k, a = 2];
	END

decodes_as_heap('an outbox', <<~"END");
	$table;
	BEGIN;
	INSERT INTO t VALUES (2, 2, 'second'), (1, 1, 'first');
	DELETE FROM t WHERE k = 2;
	DELETE FROM t WHERE k = 1;
	INSERT INTO t VALUES (1, 1, 'once more');
	COMMIT;
	END

decodes_as_heap('no key', <<~'END');
	TABLE t (a int, b text);
	INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, NULL);
	COPY t FROM PROGRAM 'seq 3 400 | sed s/$/,copied/' (FORMAT csv);
	UPDATE t SET b = 'no identity' WHERE a = 2;
	DELETE FROM t WHERE a = 3;
	ALTER TABLE t REPLICA IDENTITY FULL;
	UPDATE t SET b = 'full' WHERE a = 1;
	DELETE FROM t WHERE a = 4;
	END

decodes_as_heap('rows that the engine ignores', <<~'END');
	TABLE first (k int PRIMARY KEY, a int) {merge_engine = first_row};
	TABLE newest (k int PRIMARY KEY, v int, a int) {merge_engine = versioned, version_column = v};
	INSERT INTO first VALUES (1, 1);
	INSERT INTO first VALUES (1, 2), (2, 2), (2, 3) [ON CONFLICT DO NOTHING];
	INSERT INTO first VALUES (1, 3) [ON CONFLICT DO NOTHING] RETURNING a;
	BEGIN;
	SELECT format('INSERT INTO newest VALUES (1, %s, %s) %s', v, a,
		'[ON CONFLICT (k) DO UPDATE SET v = excluded.v, a = excluded.a WHERE excluded.v >= newest.v]')
	FROM (VALUES (5, 1), (4, 2), (6, 3), (5, 4)) rows (v, a) \gexec
	COMMIT;
	END

decodes_as_heap('version groups', <<~'END');
	TABLE t (k int PRIMARY KEY, v int, a int, w int, b int) {merge_engine = versioned, version_groups = 'v(a), w(b)'};
	\set first '[ON CONFLICT (k) DO UPDATE SET v = excluded.v, a = excluded.a WHERE t.v IS NULL OR excluded.v >= t.v]'
	\set second '[ON CONFLICT (k) DO UPDATE SET w = excluded.w, b = excluded.b WHERE t.w IS NULL OR excluded.w >= t.w]'
	INSERT INTO t VALUES (1, 5, 1, NULL, {9}[NULL]) :first;
	BEGIN;
	INSERT INTO t (k, w, b) VALUES (1, 2, 2), (2, 2, 2) :second;
	INSERT INTO t (k, v, a) VALUES (1, 4, 3), (2, 4, 3) :first;
	INSERT INTO t VALUES (1, 6, 4, 1, 4) :first;
	COMMIT;
	END

decodes_as_heap('rows that delete', <<~'END');
	TABLE t (k int PRIMARY KEY, v int, gone bool) {merge_engine = versioned, version_column = v, delete_column = gone};
	INSERT INTO t VALUES (1, 5), (2, 5), (3, 5);
	{INSERT INTO t VALUES (1, 6, true), (2, 4, true), (4, 6, true)}[DELETE FROM t WHERE k = 1];
	BEGIN;
	INSERT INTO t VALUES {(1, 5), (4, 5), }(4, 7);
	{INSERT INTO t VALUES (3, 9, true), (3, 8, false)}[DELETE FROM t WHERE k = 3];
	UPDATE t SET v = 6 WHERE k = 2;
	{INSERT INTO t VALUES (1, 5), (3, 8);}
	COMMIT;
	INSERT INTO t VALUES {(3, 8), }(1, 6);
	END

decodes_as_heap('sums', <<~'END', errors => '22003');
	TABLE t (k int PRIMARY KEY, n smallint, b text) {merge_engine = aggregation, aggregates = 'n=sum'};
	\set add '[ON CONFLICT (k) DO UPDATE SET n = t.n + excluded.n]'
	INSERT INTO t VALUES (1, 1, 'kept');
	BEGIN;
	INSERT INTO t (k, n) VALUES (1, 10), (2, 20) :add;
	INSERT INTO t (k, n) VALUES (1, 100) :add;
	UPDATE t SET n = n * 2 WHERE k = 1;
	INSERT INTO t (k, n) VALUES (1, 1000) :add;
	COMMIT;
	INSERT INTO t (k, n) VALUES (1, 32000) :add;
	END

decodes_as_heap('a strict table', <<~'END', errors => '23505');
	TABLE t (k int PRIMARY KEY) {merge_engine = strict};
	COPY t FROM PROGRAM 'seq 1500 -1 1';
	COPY t FROM PROGRAM 'seq 3000 -1 1500';
	END

decodes_as_heap('savepoints', <<~"END", errors => '22012');
	$table;
	BEGIN;
	INSERT INTO t VALUES (1, 1, 'outer');
	SAVEPOINT settles;
	UPDATE t SET a = 2;
	INSERT INTO t VALUES (2, 2, 'gone');
	ROLLBACK TO settles;
	INSERT INTO t VALUES (3, 3, 'inner');
	SAVEPOINT fails;
	DELETE FROM t WHERE k = 3;
	SELECT 1 / 0;
	ROLLBACK TO fails;
	RELEASE settles;
	SAVEPOINT kept;
	UPDATE t SET a = 4 WHERE k = 1;
	RELEASE kept;
	INSERT INTO t VALUES (1, 5, 'last') $overwrite;
	COMMIT;
	END

decodes_as_heap('writes within writes', <<~"END");
	$table;
	CREATE FUNCTION bump(key int) RETURNS int LANGUAGE sql AS 'UPDATE t SET a = a + 1 WHERE k = key - 1; SELECT key';
	CREATE FUNCTION add(key int) RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES (key + 100); SELECT key';
	INSERT INTO t SELECT bump(k), 0, 'outer' FROM generate_series(1, 4) k;
	INSERT INTO t SELECT add(k), 0, 'outer' FROM generate_series(5, 8) k;
	UPDATE t SET a = add(k + 100) WHERE k = 2;
	WITH gone AS (DELETE FROM t WHERE k = 1 RETURNING *) INSERT INTO t SELECT k + 50, a, b FROM gone;
	END

for my $ddl (
	'ALTER TABLE t ADD c int DEFAULT 7',
	'ALTER TABLE t ADD c float8 DEFAULT floor(random())',
	'ALTER TABLE t ALTER a TYPE bigint',
	'ALTER TABLE t ALTER k TYPE bigint{, SET (buckets = 3)}',
	'ALTER TABLE t ALTER a TYPE numeric',
	'ALTER TABLE t DROP b; ALTER TABLE t ADD b text',
	'ALTER TABLE t RENAME a TO z; ALTER TABLE t ADD a int',
	'ALTER TABLE t REPLICA IDENTITY FULL',
	'ALTER TABLE t DROP CONSTRAINT t_pkey; ALTER TABLE t ADD PRIMARY KEY (k)',
	'ALTER TABLE t SET ({buckets = 3}[fillfactor = 50])',
	'CREATE INDEX ON t (a)',
	'CLUSTER t USING t_pkey',
	'ALTER TABLE t SET ACCESS METHOD heap; ALTER TABLE t {SET ACCESS METHOD txtable, }SET ({changelog = on}[fillfactor = 50])',
	'TRUNCATE t')
{
	decodes_as_heap("in a transaction: $ddl", <<~"END");
		$table;
		INSERT INTO t VALUES (1, 1, 'old'), (2, 2, 'old');
		BEGIN;
		INSERT INTO t VALUES (2, 3, 'before'), (3, 3, 'before') $overwrite;
		SAVEPOINT undone;
		$ddl;
		ROLLBACK TO undone;
		INSERT INTO t VALUES (4, 4, 'between');
		$ddl;
		INSERT INTO t (k, a) VALUES (1, 5), (3, 5), (5, 5) [ON CONFLICT (k) DO UPDATE SET a = excluded.a];
		COMMIT;
		END
}

decodes_as_heap('a write by an event trigger, before a rewrite', <<~"END");
	$table;
	CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO t VALUES (1); END';
	CREATE EVENT TRIGGER note ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION note();
	ALTER TABLE t ALTER a TYPE bigint;
	DROP EVENT TRIGGER note;
	END

decodes_as_heap('maintenance and rewrites', <<~"END");
	$table;
	INSERT INTO t SELECT k, k, 'x' FROM generate_series(1, 300) k;
	{SELECT txtable.flush('t'), txtable.cluster('t'), txtable.compact('t'), txtable.expire('t');}
	VACUUM FULL t;
	ALTER TABLE t SET UNLOGGED;
	INSERT INTO t VALUES (0);
	ALTER TABLE t SET LOGGED;
	DELETE FROM t WHERE k = 0;
	END

decodes_as_heap('txtable.restore', <<~"END");
	$table;
	INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b');
	BEGIN; DELETE FROM t WHERE k = 1; UPDATE t SET a = 0; INSERT INTO t VALUES (3); COMMIT;
	{SELECT txtable.restore('t', 1);}
	[BEGIN; DELETE FROM t WHERE k = 3; UPDATE t SET a = 2; INSERT INTO t VALUES (1, 1, 'a'); COMMIT;]
	END

decodes_as_heap('two-phase commit', <<~"END");
	$table;
	BEGIN; INSERT INTO t VALUES (1, 1, 'a'); PREPARE TRANSACTION 'kept';
	COMMIT PREPARED 'kept';
	BEGIN; INSERT INTO t VALUES (1, 2, 'b') $overwrite; PREPARE TRANSACTION 'dropped';
	ROLLBACK PREPARED 'dropped';
	END

# Heap leaves out a large value that has not changed, unless it is written again.
decodes_as_heap('large values', <<~"END");
	$table;
	INSERT INTO t VALUES (1, 1, noise(300000)), (2, 2, noise(6000000));
	{SELECT txtable.compact('t');}
	UPDATE t SET a = 3[, b = b || ''] WHERE k = 1;
	INSERT INTO t (k, a) VALUES (2, 4) [ON CONFLICT (k) DO UPDATE SET a = 4, b = t.b || ''];
	ALTER TABLE t REPLICA IDENTITY FULL;
	DELETE FROM t WHERE k = 1;
	END

for my $buffer ('64kB', '1MB', '64MB')
{
	decodes_as_heap("batches, with a write buffer of $buffer", <<~"END", arrange => \&by_key);
		$table {buckets = 3};
		SET txtable.write_buffer = '$buffer';
		INSERT INTO t SELECT k, 0, md5(k::text) FROM generate_series(1, 3000) k;
		BEGIN;
		INSERT INTO t SELECT k * 7 % 5000, 1, 'whole' FROM generate_series(1, 3000) k $overwrite;
		UPDATE t SET a = 2 WHERE k % 100 = 0;
		INSERT INTO t (k, a) SELECT k * 11 % 6000, 3 FROM generate_series(1, 3000) k [ON CONFLICT (k) DO UPDATE SET a = 3];
		SAVEPOINT undone;
		INSERT INTO t SELECT k, 4, 'gone' FROM generate_series(1, 3000) k $overwrite;
		DELETE FROM t WHERE k < 50;
		ROLLBACK TO undone;
		INSERT INTO t (k, b) SELECT k * 13 % 7000, 'last' FROM generate_series(1, 3000) k [ON CONFLICT (k) DO UPDATE SET b = 'last'];
		COMMIT;
		END
}

# The option, and the publications that "auto" follows.
sub changed_tables
{
	my ($script) = @_;
	$node->sql("SET client_min_messages = error; $script");
	return join ' ', map { /^table \w+\.(.*?): (\w)/ ? "$1:$2" : () } split /\n/, decoded();
}

my $write = 'INSERT INTO auto VALUES (1); INSERT INTO silent VALUES (1); INSERT INTO loud VALUES (1)';
is(changed_tables(<<~"END"), 'loud:I', 'an unpublished table is logged only if it is told to be');
	CREATE TABLE auto (k int PRIMARY KEY) USING txtable;
	CREATE TABLE silent (k int PRIMARY KEY) USING txtable WITH (changelog = ' False ');
	CREATE TABLE loud (k int PRIMARY KEY) USING txtable WITH (CHANGELOG);
	$write
	END
is( changed_tables("BEGIN; INSERT INTO auto VALUES (2); CREATE PUBLICATION every FOR ALL TABLES; COMMIT; $write"),
	'auto:U loud:U',
	'a publication turns logging on from there, unless it is off');
is(changed_tables('TRUNCATE silent; TRUNCATE auto, silent, loud'), 'auto, public.loud:T', 'nor is TRUNCATE sent then');
is( changed_tables("BEGIN; INSERT INTO auto VALUES (3); DROP PUBLICATION every; COMMIT; $write"),
	'auto:I loud:I',
	'logging ends with the publication');
is( $node->sql('EXPLAIN (COSTS OFF) INSERT INTO loud VALUES (1); EXPLAIN (COSTS OFF) INSERT INTO auto VALUES (1)')
	  =~ s/^(?! *Settled).*\n?|^ +//mgr,
	"Settled: at commit, or before a locked write or DDL\nSettled For: logical decoding\n",
	'EXPLAIN says which table is settled');

# A writer that takes no new lock hears of no publication until it commits.
my $gate = $node->hold('SELECT pg_advisory_lock(1)');
my $writer = $node->spawn(<<~'END');
	BEGIN;
	INSERT INTO auto VALUES (4);
	DELETE FROM auto WHERE k = 1;
	UPDATE auto SET k = 6 WHERE k = 3;
	SELECT pg_advisory_lock(1);
	INSERT INTO auto VALUES (5);
	COMMIT;
	END
$node->wait_until("SELECT count(*) = 1 FROM pg_locks WHERE NOT granted");
$node->sql('SET client_min_messages = error; CREATE PUBLICATION every FOR ALL TABLES');
$node->end_jobs($gate);
$writer->{harness}->finish;
is(decoded() =~ s/table public.auto: |k\[integer\]:|BEGIN\n|\nCOMMIT//gr,
	"INSERT: 4\nDELETE: 1\nDELETE: 3\nINSERT: 6\nINSERT: 5", 'a writer in flight is not missed');

$node->sql('ALTER TABLE auto REPLICA IDENTITY NOTHING; INSERT INTO auto VALUES (7)');
like($node->messages($_), qr/55000.*"auto".*replica identity/, "an overwrite needs a replica identity: $_")
  for 'INSERT INTO auto VALUES (7)', 'WITH d AS (INSERT INTO auto VALUES (8) ON CONFLICT DO NOTHING RETURNING k) INSERT INTO auto SELECT 7 FROM d';
$node->sql('DROP PUBLICATION every');
decoded();

# A publication cannot tell a table that joins its schema while it is in the making.
$node->sql("CREATE SCHEMA late; BEGIN; CREATE PUBLICATION late FOR TABLES IN SCHEMA late; PREPARE TRANSACTION 'late'");
is(changed_tables(<<~'END'), 'joins:U', 'yet it is logged from then on');
	CREATE TABLE late.joins (k int PRIMARY KEY) USING txtable;
	INSERT INTO late.joins VALUES (1);
	COMMIT PREPARED 'late';
	INSERT INTO late.joins VALUES (1);
	END

# A batch that may lock the whole table settles alone, and here waits for a key.
$gate = $node->hold('SELECT pg_advisory_lock(1)');
my $holder = $node->spawn('BEGIN; SELECT FROM late.joins FOR UPDATE; INSERT INTO late.joins VALUES (0); SELECT pg_advisory_lock(1); COMMIT');
$node->wait_until('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$writer = $node->spawn('INSERT INTO late.joins SELECT generate_series(1, 70000)');
$node->wait_until('SELECT count(*) = 2 FROM pg_locks WHERE NOT granted');
$node->end_jobs($gate);
$_->{harness}->finish for $holder, $writer;
is($holder->{stderr} . $writer->{stderr}, '', "the key's holder commits past it");
$node->sql("SELECT pg_replication_slot_advance('slot', pg_current_wal_lsn()); DROP PUBLICATION late");

# Streaming, origins, other databases and fast-forwarding.
$node->sql('INSERT INTO loud SELECT generate_series(10, 5009)');
is(scalar(() = decoded(", 'stream-changes', 'on'") =~ /^streaming change/mg), 5000, 'a large transaction is streamed');
is( changed_tables(<<~'END'), 'loud:U', 'a change has its origin');
	SELECT pg_replication_origin_create('elsewhere');
	SELECT pg_replication_origin_session_setup('elsewhere');
	INSERT INTO loud VALUES (1);
	SELECT count(*) / (count(*) = 0)::int
	FROM pg_logical_slot_peek_changes('slot', NULL, NULL, 'only-local', 'on', 'skip-empty-xacts', 'on');
	END
$node->sql('CREATE DATABASE other');
$node->sql('CREATE EXTENSION txtable; CREATE TABLE t (k int) USING txtable WITH (changelog); INSERT INTO t VALUES (1)', 'other');
is(decoded(), '', "another database's changes are passed over");
is(changed_tables(<<~'END'), 'loud:D', 'a slot can be advanced');
	INSERT INTO loud VALUES (1);
	SELECT pg_replication_slot_advance('slot', pg_current_wal_lsn());
	DELETE FROM loud WHERE k = 1;
	END

$node->sql('INSERT INTO loud VALUES (1)');
$node->crash;
$node->start;
like(decoded(), qr/loud: INSERT: k\[integer\]:1\nCOMMIT\z/, 'changes outlast a crash');

SKIP:
{
	skip 'this server has no wal2json', 1
	  unless $node->sql("SELECT pg_stat_file(setting || '/wal2json.so', true) IS NOT NULL FROM pg_config WHERE name = 'PKGLIBDIR'") eq 't';
	$node->sql(<<~'END');
		SELECT 'ALTER SYSTEM SET output_plugin_libraries = wal2json' FROM pg_settings WHERE name = 'output_plugin_libraries' \gexec
		END
	$node->restart;
	is( $node->sql(<<~'END'), "I|7000|\nU|7000|7000\nD||7000", 'wal2json works');
		SELECT FROM pg_create_logical_replication_slot('json', 'wal2json') \gset
		INSERT INTO loud VALUES (7000), (7000);
		DELETE FROM loud WHERE k = 7000;
		SELECT data::json->>'action', data::json#>>'{columns,0,value}', data::json#>>'{identity,0,value}'
		FROM pg_logical_slot_get_changes('json', NULL, NULL, 'format-version', '2', 'include-transaction', 'off')
		END
}

$node->has_clean_log;
done_testing();
