# Removing a file conflicts with a standby's readers, even if it has not heard of the newest xids.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $primary = Txtable::Node->create('primary', conf => ['autovacuum = off']);
$primary->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (auto_maintenance = off);
	INSERT INTO t SELECT g, 1 FROM generate_series(1, 1000) g;
	SELECT txtable.flush('t');
	INSERT INTO t SELECT g, 2 FROM generate_series(1, 1000) g;
	SELECT txtable.flush('t');
	END
$primary->backup('base');
my $standby = $primary->restore('standby', 'base', has_streaming => 1,
	conf => ['max_standby_streaming_delay = -1']);
$primary->wait_for_catchup($standby);

my $reader = $standby->background_psql('postgres', on_error_stop => 0);
$reader->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT a FROM t; FETCH c');

# A writer has an xid long before it writes any WAL.
my $writer = $primary->background_psql('postgres');
$writer->query_safe('BEGIN; INSERT INTO t VALUES (0, 0)');
$primary->sql("SELECT txtable.cluster('t')");
my $position = $primary->lsn('flush');
$standby->wait_until(<<~"END");
	SELECT pg_last_wal_replay_lsn() >= '$position'
		OR EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'RecoveryConflictSnapshot')
	END
is(scalar $reader->query("MOVE ALL c;\n\\echo :SQLSTATE :ROW_COUNT"), '00000 999', 'replay waits for the reader');
$_->quit for $reader, $writer;

$_->has_clean_log for $primary, $standby;
done_testing();
