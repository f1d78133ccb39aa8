# A primary and a standby whose replay waits for ever, to see which readers it waits for.
package Txtable::Conflict;

use strict;
use warnings;

use Test::More;

sub new
{
	my ($class, $primary) = @_;

	$primary->backup('base');
	my $standby = $primary->restore('standby', 'base', has_streaming => 1,
		conf => [ 'max_standby_streaming_delay = -1', 'wal_receiver_status_interval = 1' ]);
	return bless { primary => $primary, standby => $standby }, $class;
}

# Makes the table anew, with 1,000 rows where a = 2, in two deltas that clustering would replace.
sub load
{
	my ($self, $table) = @_;

	$self->{primary}->sql(<<~"END");
		DROP TABLE IF EXISTS $table;
		CREATE TABLE $table (k int PRIMARY KEY, a int) USING txtable
		  WITH (buckets = 1, auto_maintenance = off);
		INSERT INTO $table SELECT g, 1 FROM generate_series(1, 1000) g;
		INSERT INTO $table SELECT g, 2 FROM generate_series(1, 1000) g;
		SELECT txtable.flush('$table');
		END
	return;
}

# A session on the standby, in a transaction with a snapshot, that has run the statements.
sub reader
{
	my ($self, $statements) = @_;

	$self->{primary}->wait_for_catchup($self->{standby});
	my $reader = $self->{standby}->background_psql('postgres', on_error_stop => 0);
	$reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; $statements");
	return $reader;
}

# Runs statements on the primary that must remove a file, and says whether replay then waits.
sub replay_waits_after
{
	my ($self, $statements) = @_;
	my ($primary, $standby) = @$self{qw(primary standby)};
	my $waits = "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'RecoveryConflictSnapshot')";
	my @before = $primary->files_on_disk;

	$primary->sql($statements);
	my %after = map { $_ => 1 } $primary->files_on_disk;
	fail("a file is removed by $statements") unless grep { !$after{$_} } @before;

	my $position = $primary->lsn('flush');
	$standby->wait_until("SELECT pg_last_wal_replay_lsn() >= '$position' OR $waits");
	return $standby->sql("SELECT pg_last_wal_replay_lsn() < '$position'") eq 't';
}

1;
