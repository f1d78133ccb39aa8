# Publications of txtable tables, with a subscriber that has only heap tables.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $publisher = Txtable::Node->create('publisher', allows_streaming => 'logical',
	conf => [ 'logical_decoding_work_mem = 64kB', 'default_table_access_method = txtable' ]);
my $subscriber = Txtable::Node->create_stock('subscriber');
my $columns = '(k int PRIMARY KEY, a int, b text)';

sub both
{
	my ($sql) = @_;
	$_->sql("SET client_min_messages = warning; $sql") for $publisher, $subscriber;
	return;
}

sub is_copied
{
	my ($name, $query, $there) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$publisher->wait_for_catchup('copy');
	my $expected = $publisher->sql("SELECT q::text FROM ($query) q ORDER BY 1");
	return ok($expected ne '' && $expected eq $subscriber->sql("SELECT q::text FROM (@{[ $there // $query ]}) q ORDER BY 1"), $name);
}

sub start_over
{
	$subscriber->sql('DROP SUBSCRIPTION copy');
	$publisher->sql('DROP PUBLICATION pub');
	both('DROP SCHEMA public CASCADE; CREATE SCHEMA public');
	return;
}

sub subscribed_tables
{
	return $subscriber->sql("SELECT string_agg(srrelid::regclass::text, ' ' ORDER BY srrelid::regclass::text) FROM pg_subscription_rel");
}

# Row filters, column lists and binary transfer.
both("CREATE TABLE filtered $columns; CREATE TABLE narrow $columns");
$publisher->sql(<<~'END');
	INSERT INTO filtered SELECT k, k, 'copied' FROM generate_series(1, 20) k;
	INSERT INTO narrow TABLE filtered;
	CREATE PUBLICATION pub FOR TABLE filtered WHERE (k % 2 = 0), narrow (k, b);
	END
$subscriber->subscribe('copy', $publisher, 'pub', 'binary');
$publisher->sql(<<~"END") for qw(filtered narrow);
	INSERT INTO $_ (k, a) SELECT k, -k FROM generate_series(15, 30) k;
	UPDATE $_ SET k = k + 101 WHERE k < 5;
	DELETE FROM $_ WHERE k IN (7, 8);
	END
is_copied('a row filter', 'SELECT * FROM filtered WHERE k % 2 = 0', 'TABLE filtered');
is_copied('a column list', 'SELECT k, NULL::int, b FROM narrow', 'TABLE narrow');

# A filter on another column sees an overwrite as an UPDATE, which may move the row in or out.
$publisher->sql('ALTER PUBLICATION pub SET TABLE filtered WHERE (a > 0)');
like($publisher->messages('INSERT INTO filtered VALUES (10, 1)'), qr/42P10.*"filtered"/, 'such a filter needs the old value');
$subscriber->sql('TRUNCATE filtered');
$publisher->sql(<<~'END');
	ALTER TABLE filtered REPLICA IDENTITY FULL;
	TRUNCATE filtered;
	INSERT INTO filtered VALUES (1, 1, 'leaves'), (2, -1, 'enters'), (3, 1, 'stays');
	INSERT INTO filtered (k, a) VALUES (1, -1), (2, 1), (3, 2);
	END
is_copied('a filter on an overwritten column', 'SELECT * FROM filtered WHERE a > 0', 'TABLE filtered');
start_over();

# Partitions through their root, of both access methods; streaming and two-phase commit.
$publisher->sql(<<~"END");
	CREATE TABLE p $columns PARTITION BY RANGE (k);
	CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10000);
	CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10000) TO (20000) USING heap;
	INSERT INTO p VALUES (1, 1, 'copied'), (10001, 1, 'copied');
	CREATE PUBLICATION pub FOR TABLE p WITH (publish_via_partition_root);
	END
$subscriber->sql("CREATE TABLE p $columns");
$subscriber->subscribe('copy', $publisher, 'pub', 'streaming, two_phase');
$subscriber->wait_until("SELECT subtwophasestate = 'e' FROM pg_subscription");
$publisher->sql(<<~'END');
	CREATE TABLE p3 (b text, a int, k int PRIMARY KEY);
	INSERT INTO p3 VALUES ('before', 0, 20000);
	DELETE FROM p3;
	ALTER TABLE p ATTACH PARTITION p3 DEFAULT;
	BEGIN;
	INSERT INTO p SELECT k, k, md5(k::text) FROM generate_series(1, 3000) k;
	SAVEPOINT undone;
	UPDATE p SET a = 0;
	ROLLBACK TO undone;
	UPDATE p SET k = k + 10000 WHERE k % 10 = 2;
	UPDATE p SET k = k + 20000 WHERE k % 10 = 3;
	INSERT INTO p (k, b) SELECT k, 'partial' FROM generate_series(20000, 20100) k;
	COMMIT;
	END
is_copied('partitions, through their root', 'TABLE p');
$publisher->wait_until("SELECT stream_txns > 0 FROM pg_stat_replication_slots WHERE slot_name = 'copy'");

$publisher->sql("BEGIN; INSERT INTO p (k, a) VALUES (1, -1), (9999, -1); PREPARE TRANSACTION 'two'");
$subscriber->wait_until('SELECT count(*) = 1 FROM pg_prepared_xacts');
$publisher->crash;
$publisher->start;
$publisher->sql("COMMIT PREPARED 'two'");
is_copied('a prepared transaction, across a crash', 'TABLE p');
start_over();

# A schema, and tables that log nothing.
both(<<~"END");
	CREATE SCHEMA sent;
	CREATE TABLE sent.live $columns;
	CREATE TABLE sent.silent $columns;
	CREATE TABLE parent $columns PARTITION BY HASH (k);
	CREATE TABLE child PARTITION OF parent FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	END
$publisher->sql(<<~'END');
	ALTER TABLE sent.silent SET (changelog = off);
	INSERT INTO sent.silent VALUES (1);
	INSERT INTO parent VALUES (1);
	END
like($publisher->messages('CREATE PUBLICATION pub FOR TABLES IN SCHEMA sent WITH (publish_via_partition_root)'),
	qr/WARNING.*will not carry changes of txtable table "silent"/, 'a silent table draws a warning');
$subscriber->subscribe('copy', $publisher, 'pub');
is(subscribed_tables(), 'sent.live', 'and is not offered to subscribers');

like($publisher->messages($_), qr/55000.*cannot have changelog = off while publication "pub"/, "refused: $_")
  for 'ALTER TABLE sent.live SET (changelog = off)',
  'ALTER TABLE child SET (changelog = off); ALTER TABLE parent SET SCHEMA sent';
$publisher->sql(<<~'END');
	ALTER TABLE child RESET (changelog);
	ALTER TABLE sent.silent SET (changelog = auto);
	END

# This session has looked at the partition while it was in no publication.
my $gate = $publisher->hold('SELECT pg_advisory_lock(1)');
my $writer = $publisher->spawn('INSERT INTO child VALUES (2); SELECT pg_advisory_lock(1); INSERT INTO child VALUES (3)');
$publisher->wait_until('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
both('ALTER TABLE parent SET SCHEMA sent');
$subscriber->sql('ALTER SUBSCRIPTION copy REFRESH PUBLICATION');
$subscriber->wait_for_subscription_sync($publisher, 'copy');
$publisher->end_jobs($gate);
$writer->{harness}->finish;
$publisher->sql('INSERT INTO sent.silent VALUES (2)');
is_copied('a table whose option is set again is copied', 'TABLE sent.silent');
is_copied('a partition follows its parent into a schema', 'TABLE sent.parent');
start_over();

# A table changes its access method under its subscriber.
both("CREATE TABLE t $columns USING heap");
$publisher->sql("INSERT INTO t VALUES (1, 1, 'heap'); CREATE PUBLICATION pub FOR TABLE t");
$subscriber->subscribe('copy', $publisher, 'pub');
$publisher->sql(<<~'END');
	BEGIN;
	INSERT INTO t VALUES (2, 2, 'heap');
	ALTER TABLE t SET ACCESS METHOD txtable;
	INSERT INTO t (k, a) VALUES (1, 3), (3, 3);
	COMMIT;
	BEGIN;
	INSERT INTO t (k, b) VALUES (2, 'txtable');
	ALTER TABLE t SET ACCESS METHOD heap;
	DELETE FROM t WHERE k = 3;
	COMMIT;
	ALTER TABLE t SET ACCESS METHOD txtable;
	END
is_copied('conversions', 'TABLE t');

SKIP:
{
	skip 'a standby decodes from PostgreSQL 16 on', 1 if $publisher->major_version < 16;
	$publisher->backup('base');
	my $standby = $publisher->restore('standby', 'base', has_streaming => 1, conf => ['hot_standby_feedback = on']);
	my $creation = $standby->spawn("SELECT FROM pg_create_logical_replication_slot('slot', 'test_decoding')");

	$standby->eventually(
		'the slot',
		sub {
			$publisher->sql('SELECT pg_log_standby_snapshot()');
			$standby->sql('SELECT count(confirmed_flush_lsn) FROM pg_replication_slots');
		});
	$creation->{harness}->finish;
	$publisher->sql('INSERT INTO t (k, a) VALUES (2, 4)');
	$publisher->wait_for_catchup($standby);
	is( $standby->sql("SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL) WHERE data LIKE 'table%'"),
		"table public.t: UPDATE: k[integer]:2 a[integer]:4 b[text]:'txtable'", 'a standby decodes');
}

$_->has_clean_log for $publisher, $subscriber;
done_testing();
