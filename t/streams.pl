# Streams across crashes, on a standby, in a copy of the database, in a dump and under a publication.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', allows_streaming => 'logical');
my $keys = "SELECT string_agg((new_row).k::text, ' ') FROM";
my ($read, $peek) = map { "$keys txtable.${_}_stream(NULL::t, 's')" } qw(read peek);

$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY) USING txtable WITH (retention = '0');
	SELECT txtable.create_stream('t', 's');
	INSERT INTO t VALUES (1);
	END
is($node->sql($read), 1, 'a first read');
$node->sql('INSERT INTO t VALUES (2)');
my $reader = $node->hold("BEGIN; $read");
$node->sql("INSERT INTO t VALUES (3); SELECT txtable.compact('t'), txtable.expire('t')");
$node->crash;
$reader->{harness}->finish;
$node->start;
is($node->sql($peek), '2 3', 'a crash undoes only the read that had not committed');

$node->sql("BEGIN; $read; PREPARE TRANSACTION 'reader'");
$node->restart;
like($node->messages("SET lock_timeout = 10; $read"), qr/55P03/, 'a prepared reader keeps others waiting');
$node->sql("ROLLBACK PREPARED 'reader'");

$node->backup('base');
my $standby = $node->restore('standby', 'base', has_streaming => 1);
$node->sql('INSERT INTO t VALUES (4)');
$node->wait_for_catchup($standby);
is($standby->sql($peek), '2 3 4', 'a standby peeks');
is($standby->sql('SELECT version, latest_version FROM txtable.streams'), '1|4', 'and shows the place');
like($standby->messages($_), qr/25006/, "but refuses: $_")
  for $read, "SELECT txtable.create_stream('t', 'x')", "SELECT txtable.drop_stream('t', 's')";
$standby->promote;
is($standby->sql($read) . '|' . $standby->sql($read), '2 3 4|', 'once promoted, it reads on');
$standby->stop;

$node->sql('CREATE DATABASE copy TEMPLATE postgres', 'template1');
is($node->sql($read, 'copy'), '2 3 4', 'a copy of the database has the stream');
is($node->sql($peek), '2 3 4', 'with a place of its own');

my $dump = $node->basedir . '/dump.sql';
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'pg_dump');
$node->sql('CREATE DATABASE restored');
$node->sql(slurp_file($dump), 'restored');
like($node->messages($read, 'restored'), qr/42704.*stream "s" of table "t" does not exist/, 'a dump has no stream');

my $subscriber = Txtable::Node->create_stock('subscriber');
$subscriber->sql('CREATE TABLE t (k int PRIMARY KEY)');
$node->sql('CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->subscribe('copy', $node, 'everything');
$node->sql("SELECT txtable.create_stream('t', 'x'); $read; SELECT txtable.drop_stream('t', 'x'); INSERT INTO t VALUES (5)");
$node->wait_for_catchup('copy');
is($subscriber->sql('SELECT count(*) FROM t'), 5, 'a subscriber of all tables hears nothing of streams');

$node->sql(<<~'END', 'copy');
	CREATE TABLE p (k int) PARTITION BY LIST (k);
	CREATE TABLE leaving PARTITION OF p FOR VALUES IN (7) USING txtable;
	SELECT txtable.create_stream('p', 's');
	INSERT INTO p VALUES (7);
	BEGIN; SELECT FROM p; PREPARE TRANSACTION 'old reader';
	END
like($node->messages("SET statement_timeout = '1s'; ALTER TABLE p DETACH PARTITION leaving CONCURRENTLY", 'copy'),
	qr/57014/, 'a detaching is left pending');
is($node->sql("$keys txtable.read_stream(NULL::p, 's')", 'copy'), 7, 'the partition can still be read');
is($node->sql(<<~"END", 'copy'), '', 'and then leaves with no loss');
	ROLLBACK PREPARED 'old reader';
	ALTER TABLE p DETACH PARTITION leaving FINALIZE;
	$keys txtable.read_stream(NULL::p, 's')
	END

# The worker alone, with no one asking.
$node->sql("$read; SELECT txtable.compact('t')");
$node->wait_until('SELECT oldest_version = 5 FROM txtable.tables');
pass('history expires once it is read');

$node->has_clean_log;
done_testing();
