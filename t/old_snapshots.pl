# Old snapshots meet expiry: a primary must serve them, and a standby must refuse rather than err.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $primary = Txtable::Node->create('primary', conf => ['autovacuum = off']);
my $columns = "(k int PRIMARY KEY, a int) USING txtable WITH (retention = '0', auto_maintenance = off)";

# A transaction of another database holds back a snapshot's xmin, but not this database's expiry.
$primary->sql("CREATE TABLE t $columns");
my $elsewhere = $primary->background_psql('template1');
$elsewhere->query_safe('BEGIN; SELECT pg_current_xact_id()');
$primary->sql("INSERT INTO t VALUES ($_, 1); VACUUM t") for 1 .. 3;
my $reader = $primary->background_psql('postgres', on_error_stop => 0);
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$elsewhere->query_safe('COMMIT');
is(scalar $reader->query('SELECT count(*) FROM t'), 3, 'an xmin older than the history does no harm');
$_->quit for $reader, $elsewhere;

# The files leave the manifest at once, while their removal waits for the reader.
$primary->sql("CREATE TABLE u $columns; INSERT INTO u VALUES (1, 1); SELECT txtable.compact('u')");
$primary->backup('base');
my $standby = $primary->restore('standby', 'base', has_streaming => 1,
	conf => ['max_standby_streaming_delay = -1']);
$primary->wait_for_catchup($standby);
$reader = $standby->background_psql('postgres', on_error_stop => 0);
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$primary->sql('INSERT INTO u VALUES (1, 2)');
$primary->wait_for_catchup($standby);
is($reader->query_safe('SELECT sum(a) FROM u'), 1, 'a standby hides a later commit');
$primary->sql("SELECT txtable.compact('u'); SELECT txtable.expire('u')");
$standby->wait_until("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'RecoveryConflictSnapshot'");
is(scalar $reader->query("SELECT coalesce(sum(a), 0) FROM u;\n\\echo :SQLSTATE"),
	'40001', 'and refuses a snapshot that it has served before, once that has expired');
$reader->quit;

$_->has_clean_log for $primary, $standby;
done_testing();
