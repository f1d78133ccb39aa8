# The worker deletes rows that have outlived a ttl: around writers, failures and crashes.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create(
	'main',
	allows_streaming => 'logical',
	conf => [ "txtable.naptime = '10ms'", 'autovacuum = off', "timezone = 'UTC'", 'maintenance_work_mem = 1MB' ]);
my $ttl = "ttl = '1 day', ttl_column = seen";
my $due = "seen < now() - interval '1 day'";

sub becomes
{
	my ($query, $expected, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $found;

	eval {
		$node->eventually($query, sub { ($found = $node->sql($query, $database)) eq $expected });
		1;
	} or diag $@;
	return is($found, $expected, $name);
}

sub operations
{
	my ($table) = @_;
	return $node->sql("SELECT string_agg(operation || ' ' || count, ', ') FROM (SELECT operation, count(*) FROM "
		  . "txtable.changes(NULL::$table, 0, txtable.latest_version('$table')) GROUP BY 1 ORDER BY 1) s");
}

sub failure_of
{
	my ($table) = @_;
	return "SELECT status = 'failed', last_error FROM txtable.tables WHERE tablename = '$table'";
}

# Tables of each shape, with more due rows than a worker lists at once.
$node->sql(<<~"END");
	SELECT pg_create_logical_replication_slot('slot', 'test_decoding');
	CREATE TABLE logged (k int PRIMARY KEY, seen date) USING txtable WITH ($ttl, changelog = on);
	CREATE TABLE large (k text PRIMARY KEY, seen timestamptz, v int) USING txtable WITH ($ttl, buckets = 3, auto_maintenance = off);
	CREATE TABLE keyless (k int, seen timestamp) USING txtable WITH ($ttl);
	CREATE UNLOGGED TABLE indexed (k int PRIMARY KEY, a text, b text, c text, d text, seen date) USING txtable WITH ($ttl);
	CREATE INDEX ON indexed (seen);
	CREATE TABLE manual (k int PRIMARY KEY, seen date) USING txtable WITH ($ttl, auto_maintenance = off);
	CREATE TABLE parted (k int PRIMARY KEY, seen date) PARTITION BY HASH (k) WITH ($ttl);
	CREATE TABLE part_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0) USING txtable;
	CREATE TABLE part_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1) USING txtable;
	CREATE VIEW source AS SELECT g AS k, CASE WHEN g % 2 = 0 THEN now() - interval '9 days' ELSE now() END AS seen
		FROM generate_series(1, 60000) g;
	INSERT INTO large SELECT * FROM source;
	INSERT INTO large (k, v) SELECT k, 1 FROM source WHERE k <= 100;
	ALTER TABLE large RESET (auto_maintenance);
	@{[ map { "INSERT INTO $_ (k, seen) SELECT * FROM source WHERE k <= 6000;" } qw(keyless indexed manual parted) ]}
	INSERT INTO logged VALUES (1, '2000-01-01');
	END
becomes("SELECT count(*), count(*) FILTER (WHERE $due) FROM large", '30000|0', 'a large table loses its old rows');
becomes("SELECT count(*), count(*) FILTER (WHERE $due) FROM $_", '3000|0', "so does table $_") for qw(keyless indexed parted);
is($node->sql('SELECT count(*) FROM manual'), 6000, 'but not one that is maintained by hand');
is($node->sql("SELECT * FROM txtable.verify('indexed')"), '', 'the index agrees');
is(operations('large'), 'expire 30000, insert 60000, update 100', 'the rows expired');
becomes('SELECT count(*) FROM logged', 0, 'a logged table too');
like(
	$node->sql("SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL); SELECT pg_drop_replication_slot('slot')"),
	qr/^table public\.logged: DELETE: k\[integer\]:1$/m, 'it is decoded as a DELETE');

# A row falls due with no write to tell of it.
$node->sql(<<~"END");
	CREATE TABLE quiet (k int PRIMARY KEY, seen timestamptz) USING txtable WITH ($ttl);
	INSERT INTO quiet VALUES (1, now() - interval '1 day' + '1 s'), (2, now());
	END
becomes('SELECT k FROM quiet', 2, 'a row expires by time alone');
is( $node->sql(<<~'END'), 'f', 'not before its time');
	SELECT (old_row).seen + interval '1 day' > committed_at
	FROM txtable.changes(NULL::quiet, 1, txtable.latest_version('quiet'))
	END

# The trigger holds a batch after its snapshot, and before it has locked a row.
$node->sql(<<~"END");
	CREATE TABLE raced (k int PRIMARY KEY, seen date, v int) USING txtable WITH ($ttl);
	CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS \$\$
		BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END \$\$;
	CREATE TRIGGER pause BEFORE DELETE ON raced EXECUTE FUNCTION pause();
	END
my $held = "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'txtable worker' AND wait_event = 'advisory'";
my $staller = $node->hold('SELECT pg_advisory_lock(1)');
$node->sql("INSERT INTO raced SELECT g, '2000-01-01' FROM generate_series(1, 200) g");
$node->wait_until($held);
is($node->sql("SELECT relid, rows_done, rows_total, background FROM txtable.jobs WHERE job = 'ttl'"),
	'raced|0|200|t', 'the job shows');
$node->sql('ALTER TABLE raced ADD extra int');
pass('the worker gives way to DDL');
$node->wait_until($held);
$node->sql("INSERT INTO raced (k, seen) VALUES (1, '3000-01-01'), (199, NULL); INSERT INTO raced (k, v) VALUES (2, 1)");
$node->sql("UPDATE raced SET seen = '3000-01-01' WHERE k IN (3, 200)");
my $locker = $node->hold('BEGIN; SELECT FROM raced WHERE k = 4 FOR KEY SHARE');
$node->sql("BEGIN; INSERT INTO raced (k, seen) VALUES (5, NULL); PREPARE TRANSACTION 'refresh'");
$node->end_jobs($staller);
my $keys = "SELECT string_agg(k::text, ' ' ORDER BY k) FROM";
becomes("$keys raced", '1 3 4 5 199 200', 'refreshed rows stay, and locked ones are passed over');
$node->sql("COMMIT PREPARED 'refresh'");
$node->end_jobs($locker);
becomes("$keys raced", '1 3 5 199 200', 'until they are free');

# Listed rows lie in a base and in a delta, and are refreshed before the batches that reach them.
for my $maintenance (q{}, "txtable.flush('moved')", "txtable.compact('moved')")
{
	$staller = $node->hold('SELECT pg_advisory_lock(1)');
	$node->sql(<<~"END");
		CREATE TABLE moved (k int PRIMARY KEY, seen date, v int) USING txtable WITH ($ttl, buckets = 2, auto_maintenance = off);
		CREATE TRIGGER pause BEFORE DELETE ON moved EXECUTE FUNCTION pause();
		INSERT INTO moved SELECT g, '2000-01-01' FROM generate_series(1, 500) g;
		SELECT txtable.compact('moved');
		INSERT INTO moved SELECT g, '2000-01-01' FROM generate_series(501, 520) g;
		SELECT txtable.flush('moved');
		ALTER TABLE moved RESET (auto_maintenance);
		END
	$node->wait_until($held);
	$node->sql(<<~"END");
		UPDATE moved SET seen = '3000-01-01' WHERE k % 3 = 0;
		INSERT INTO moved (k, v) SELECT g, 1 FROM generate_series(1, 520, 5) g;
		SELECT $maintenance;
		END
	$node->end_jobs($staller);
	becomes('SELECT count(*), count(*) FILTER (WHERE k % 3 = 0) FROM moved',
		'173|173', "rows refreshed since the list stay: $maintenance");
	$node->sql('DROP TABLE moved');
}

# The ttl is reset after the worker has seen it, while that waits for the owner's settings.
$staller = $node->hold('SELECT pg_advisory_lock(1)');
$node->sql("INSERT INTO raced (k, seen) VALUES (2, '2000-01-01')");
$node->wait_until($held);
my $worker = $node->sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory'");
my $log_start = -s $node->logfile;
$node->sql(<<~"END");
	BEGIN;
	ALTER TABLE raced RESET (ttl, ttl_column);
	LOCK pg_db_role_setting;
	SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '$staller->{name}';
	DO \$\$ BEGIN
		WHILE EXISTS (SELECT FROM pg_stat_activity WHERE pid = $worker AND wait_event IS DISTINCT FROM 'relation') LOOP
			PERFORM pg_sleep(0.001), pg_stat_clear_snapshot();
		END LOOP;
	END \$\$;
	COMMIT;
	END
$node->end_jobs($staller);
$node->wait_until("SELECT count(*) = 0 FROM pg_locks WHERE relation = 'raced'::regclass");
unlike(slurp_file($node->logfile, $log_start), qr/ERROR:/, 'a ttl may be reset at any moment');

# Triggers and foreign keys act for the owner, under the owner's settings and no one else's.
$node->sql(<<~'END');
	CREATE ROLE keeper;
	CREATE DATABASE odd OWNER keeper;
	ALTER ROLE CURRENT_USER IN DATABASE odd SET search_path = app, public;
	ALTER ROLE keeper SET timezone = 'Etc/GMT+11';
	END
$node->sql(<<~"END", 'odd');
	CREATE EXTENSION txtable;
	SET ROLE keeper;
	CREATE SCHEMA app;
	CREATE TABLE public.audit (what text);
	CREATE TABLE app.audit (what text);
	CREATE TABLE orders (k int PRIMARY KEY, seen timestamp) USING txtable WITH ($ttl, auto_maintenance = off);
	CREATE TABLE lines (k int REFERENCES orders ON DELETE CASCADE);
	CREATE TABLE holds (k int REFERENCES orders DEFERRABLE INITIALLY DEFERRED);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS \$\$
		BEGIN INSERT INTO audit VALUES (current_user); RETURN NULL; END \$\$;
	CREATE CONSTRAINT TRIGGER note AFTER DELETE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
	INSERT INTO orders SELECT g, '2000-01-01' FROM generate_series(1, 300) g;
	INSERT INTO orders VALUES (0, localtimestamp - interval '30 hours');
	INSERT INTO lines SELECT k FROM orders;
	INSERT INTO holds VALUES (1), (2), (150), (300);
	ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	RESET ROLE;
	ALTER DATABASE odd SET default_transaction_read_only = on;
	ALTER DATABASE odd SET session_replication_role = replica;
	ALTER DATABASE odd SET txtable.as_of = '2000-01-01';
	END
{
	local $ENV{PGOPTIONS} = '-c default_transaction_read_only=off -c txtable.as_of=';

	$node->sql('ALTER TABLE orders RESET (auto_maintenance)', 'odd');
	becomes("$keys orders", '0 1 2 150 300', 'rows that cannot go keep no others', 'odd');
	is($node->sql("$keys lines", 'odd'), '0 1 2 150 300', 'deletes cascade');
	is($node->sql('SELECT what, count(*) FROM public.audit GROUP BY 1', 'odd'), 'keeper|296', 'triggers run as the owner');
	becomes(
		failure_of('orders'),
		't|update or delete on table "orders" violates foreign key constraint "holds_k_fkey" on table "holds"',
		'the failure shows', 'odd');
	$node->sql('INSERT INTO orders VALUES (-1, NULL)', 'odd');
	becomes("SELECT unflushed_commits, failures > 0 FROM txtable.tables WHERE tablename = 'orders'",
		'0|t', 'other maintenance goes on', 'odd');
	$node->sql('DELETE FROM holds', 'odd');
	becomes("$keys orders", '-1 0', 'the rest go once they can', 'odd');
	becomes(failure_of('orders'), 'f|', 'and the failure is past', 'odd');
}

# More rows stay than one list holds; a fault that is no row's; a cascade that would have to wait.
$node->sql(<<~"END");
	CREATE TABLE kept (k int PRIMARY KEY, seen date) USING txtable WITH ($ttl, buckets = 1, auto_maintenance = off);
	CREATE TABLE child (k int REFERENCES kept ON DELETE CASCADE);
	CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
	CREATE TRIGGER veto BEFORE DELETE ON kept FOR EACH ROW WHEN (OLD.k <= 30000) EXECUTE FUNCTION veto();
	INSERT INTO kept SELECT g, '2000-01-01' FROM generate_series(1, 30100) g;
	INSERT INTO child VALUES (30050);
	ALTER TABLE kept OWNER TO keeper;
	REVOKE DELETE ON kept FROM keeper;
	ALTER TABLE kept RESET (auto_maintenance);
	END
becomes(failure_of('kept'), 't|permission denied for table kept', 'the owner must be able to delete');
$locker = $node->hold('BEGIN; SELECT FROM child FOR UPDATE');
$node->sql('GRANT DELETE ON kept TO keeper');
becomes("$keys kept WHERE k > 30000", '30050', 'the worker gets past rows that stay, and waits for no lock');
becomes(failure_of('kept'), 'f|', 'neither is a failure');
$node->end_jobs($locker);
becomes('SELECT count(*) FROM kept', 30000, 'the last row goes');
$node->sql('DROP TABLE kept, child');

# A trigger's own error is a failure, even with the SQLSTATE of a wait that was cut short.
for my $condition (qw(lock_not_available deadlock_detected query_canceled))
{
	$node->sql(<<~"END");
		CREATE TABLE $condition (k int PRIMARY KEY, seen date) USING txtable WITH ($ttl);
		CREATE FUNCTION $condition() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE $condition; END';
		CREATE TRIGGER refuse BEFORE DELETE ON $condition FOR EACH ROW WHEN (OLD.k = 2) EXECUTE FUNCTION $condition();
		INSERT INTO $condition SELECT g, '2000-01-01' FROM generate_series(1, 3) g;
		END
	becomes(failure_of($condition), "t|$condition", "a trigger that raises $condition shows as failed");
	becomes("$keys $condition", '2', 'and keeps only its own row');
	$node->sql("DROP TABLE $condition");
}

# Under load, and through a crash.  Clients refresh rows that are due, and note which.
$node->sql(<<~"END");
	CREATE TABLE busy (k int PRIMARY KEY, seen timestamptz) USING txtable WITH ($ttl, buckets = 2);
	CREATE SEQUENCE place;
	CREATE TABLE refreshed (k int);
	END
my %scripts = (
	'age@3' => <<~'END',
		SELECT nextval('place') * 40 AS first \gset
		INSERT INTO busy SELECT :first + g, '2000-01-01' FROM generate_series(0, 39) g;
		END
	map {
		( "$_->[0]\@4" => <<~"END" );
			\\set back random(0, 100)
			BEGIN;
			SELECT coalesce((SELECT k FROM busy WHERE $due ORDER BY k OFFSET :back LIMIT 1), -1) AS k \\gset
			$_->[1];
			INSERT INTO refreshed SELECT k FROM busy WHERE k = :k AND NOT $due;
			COMMIT;
			END
	} [ upsert => 'INSERT INTO busy VALUES (:k, now())' ],
	[ update => 'UPDATE busy SET seen = now() WHERE k = :k' ]);
$node->run_clients('load', '--transactions=200', %scripts);
$node->sql("INSERT INTO busy SELECT -g, '2000-01-01' FROM generate_series(2, 100000) g");
$node->wait_until('SELECT count(*) < 99999 FROM busy WHERE k < -1');
$node->crash;
$node->start;
becomes("SELECT count(*) FROM busy WHERE $due", 0, 'expiry goes on after a crash');
is($node->differences('SELECT k FROM busy', 'SELECT DISTINCT k FROM refreshed'), '', 'every refreshed row is there');
is( $node->sql(<<~"END"), '0|t', 'only old rows expired, and each is in the history');
	SELECT count(*) FILTER (WHERE operation = 'delete' OR operation = 'expire' AND NOT (old_row).$due),
		count(*) FILTER (WHERE operation = 'insert') - count(*) FILTER (WHERE operation = 'expire') = (SELECT count(*) FROM busy)
	FROM txtable.changes(NULL::busy, 0, txtable.latest_version('busy'))
	END

$node->backup('backup');
my $standby = $node->restore('standby', 'backup', has_streaming => 1);
like($standby->messages("SELECT txtable.apply_ttl('manual')"), qr/25006: .* during recovery/, 'a standby refuses');
$node->sql("SELECT txtable.apply_ttl('manual')");
$node->wait_for_catchup($standby);
is($standby->sql('SELECT count(*) FROM manual'), 3000, 'and follows its primary');

unlike(slurp_file($node->logfile), qr/CONTEXT: +maintenance of txtable/, 'no other maintenance failed, not of an index either');
$node->has_clean_log;
done_testing();
