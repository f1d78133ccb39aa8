# A primary is upgraded before its standby, which stops at the first new record until it is upgraded too.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Txtable::ReleaseNode;

my $primary = Txtable::ReleaseNode->create('primary',
	conf => [ 'wal_keep_size = 256MB', 'log_error_verbosity = verbose', 'txtable.max_workers = 0' ]);
$primary->create_twins;
$primary->backup('start');
my $standby = $primary->restore('standby', 'start', has_streaming => 1);
$standby->install_release;
$standby->restart;
$primary->sql('SELECT change(4, 500)');
$primary->wait_for_catchup($standby);

# A commit to the tail begins with a page's record, and a larger one with a file's.
for my $size (10, 500)
{
	my $log_start = -s $standby->logfile;

	$primary->install_this_code;
	$primary->restart;
	$primary->sql("SELECT change($size, $size); CALL remember()");
	$standby->eventually('the standby to stop', sub { !-f $standby->data_dir . '/postmaster.pid' });
	$standby->crash;
	like(
		slurp_file($standby->logfile, $log_start),
		qr/FATAL:  0A000: txtable WAL record has format version 2.*\n.*HINT:  Install the release/,
		"$size rows: the standby stops, and says what to do");

	$standby->install_this_code;
	$standby->start;
	$primary->wait_for_catchup($standby);
	$standby->is_sound("$size rows, upgraded");
	$standby->has_history("$size rows, upgraded");
	is($standby->sql("SELECT count(*) > 0 FROM t WHERE a = $size"), 't', "$size rows: it has the commit");
	last if $size == 500;

	# After a restartpoint, 1.0 has nothing new to replay.
	$primary->sql('CHECKPOINT');
	$primary->wait_for_catchup($standby);
	$standby->sql('CHECKPOINT');
	$standby->install_release;
	$standby->restart;
	like($standby->messages('TABLE t'), qr/ERROR:  0A000: .* has format version 2/, '1.0 refuses the table');
}
$_->has_clean_log for $primary, $standby;
done_testing();
