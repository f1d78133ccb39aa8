# A standby on this code follows a primary on release 1.0, and takes over from it.
use strict;
use warnings;

use Test::More;
use Txtable::Load;
use Txtable::ReleaseNode;

my $primary = Txtable::ReleaseNode->create('primary', conf => ['wal_keep_size = 512MB']);
$primary->create_twins;
$primary->backup('start');
my $standby =
  $primary->restore('standby', 'start', has_streaming => 1, conf => ['hot_standby_feedback = on']);

$primary->create_every_kind;
$primary->reach_every_state(10);
$primary->sql(<<~'END');
	CREATE DATABASE copied TEMPLATE postgres STRATEGY wal_log;
	CREATE DATABASE dropped TEMPLATE postgres STRATEGY file_copy;
	DROP DATABASE dropped;
	END

my $load = Txtable::Load->start($primary, 1);
for my $round (1 .. 3)
{
	$load->wait_for_commits(5);
	is($standby->differences('TABLE t', 'TABLE twin'), '', "under load, reading $round");
	$standby->restart if $round == 2;
}
$load->stop;

$primary->sql("BEGIN; SELECT change(4, 500, 4); PREPARE TRANSACTION 'open'");
$primary->wait_for_catchup($standby);
$standby->every_kind_is_sound('on the standby');
$standby->is_sound('on the standby');
$standby->has_history('on the standby');
$standby->is_sound('a copied database', 'copied');
$primary->stop('immediate');

$standby->promote;
$standby->sql("CALL forget('unlogged')");
$load->is_acknowledged($standby, 'promoted');
like($standby->messages(<<~'END'), qr/ERROR:  55P03/, 'what 1.0 prepared holds its locks');
	SET lock_timeout = '50ms';
	INSERT INTO t SELECT min(k) FROM keys(4, 500, 4) k ON CONFLICT DO NOTHING
	END
$standby->sql("COMMIT PREPARED 'open'; ALTER EXTENSION txtable UPDATE");
$standby->sql(<<~'END');
	CALL change_all(20, 150);
	CALL maintain_all('compact');
	CALL change_all(21, 4);
	SELECT change(5, 500);
	END
$standby->stop('immediate');
$standby->start;
$standby->sql("CALL forget('unlogged')");
$standby->every_kind_is_sound('promoted, written to and crashed');
$standby->is_sound('promoted, written to and crashed');
$standby->has_history('promoted, written to and crashed');
$_->has_clean_log for $primary, $standby;
done_testing();
