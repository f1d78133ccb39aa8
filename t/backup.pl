# Physical backups taken under load, point-in-time recovery, and pg_checksums.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Load;
use Txtable::Node;

my $node = Txtable::Node->create('main', has_archiving => 1, conf => ['wal_keep_size = 256MB']);
my $incremental = $node->major_version >= 17;
my $backups = $node->backup_dir;
if ($incremental)
{
	$node->configure('summarize_wal = on');
	$node->restart;
}
$node->create_twins;
$node->create_members;
$node->delete_members;

# A second table loses and gains files all the time, while t keeps its history.
$node->sql(<<~'END');
	CREATE TABLE churn (k int PRIMARY KEY, a int, b text) USING txtable WITH (retention = '0');
	INSERT INTO churn TABLE twin;
	END
my $churn = $node->spawn(<<~'END' x 2000);
	UPDATE churn SET a = a;
	SELECT txtable.compact('churn'), txtable.expire('churn'), pg_sleep(0.05);
	END

sub check_copy
{
	my ($copy, $name) = @_;
	$copy->wait_until('SELECT NOT pg_is_in_recovery()');
	$copy->is_sound($name);
	$copy->has_history($name);
	$copy->remembers_deletes($name);
	is($copy->sql("SELECT * FROM txtable.verify('churn')"), '', "$name: no churned file is missing");
	$copy->sql("SELECT change(99, 400); SELECT txtable.compact('t')");
	$copy->is_sound("$name, written to");
	$copy->has_no_orphans($name);
	$copy->has_clean_log;
	$copy->stop;
	return;
}

my $load = Txtable::Load->start($node, 1);
$node->backup('full', backup_options => ['--max-rate=20M']);
$load->wait_for_commits(10);
$node->backup('increment', backup_options => ["--incremental=$backups/full/backup_manifest"])
  if $incremental;
$load->stop;
$node->end_jobs($churn);
unlike($churn->{stderr}, qr/ERROR/, 'the churn met no error');

command_ok([ 'pg_verifybackup', "$backups/full" ], 'pg_verifybackup');
check_copy($node->restore('full', 'full'), 'a base backup');

if ($incremental)
{
	command_ok(
		[ 'pg_combinebackup', '-N', "$backups/full", "$backups/increment", '-o', "$backups/both" ],
		'pg_combinebackup');
	command_ok([ 'pg_verifybackup', "$backups/both" ], 'pg_verifybackup of the combined backup');
	check_copy($node->restore('both', 'both'), 'an incremental backup');
}

# Recovery to a point before a mistake, which also removed the files.
$node->sql("SELECT change(10, 400); SELECT change(11, 10); SELECT pg_create_restore_point('good')");
my $good_rows = $node->sql('TABLE twin ORDER BY k');
my $segment = $node->sql(<<~'END');
	TRUNCATE t, twin;
	SELECT change(12, 400) \g /dev/null
	SELECT pg_walfile_name(pg_switch_wal())
	END
$node->wait_until("SELECT last_archived_wal >= '$segment' FROM pg_stat_archiver");
my $past = $node->restore('past', 'full', has_restoring => 1, standby => 0,
	conf => [ "recovery_target_name = 'good'", 'recovery_target_action = promote' ]);
$past->wait_until('SELECT NOT pg_is_in_recovery()');
is($past->sql('TABLE t ORDER BY k'), $good_rows, 'recovery stops at the restore point');
check_copy($past, 'point-in-time recovery');

$node->stop;
run_log([ 'pg_checksums', '--disable', '--no-sync', $node->data_dir ]) if $node->major_version >= 18;
command_ok([ 'pg_checksums', '--enable', '--no-sync', $node->data_dir ], 'checksums are enabled');
$node->start;
$node->is_sound('with checksums');
$node->sql("SELECT change(13, 10); SELECT txtable.compact('t')");
$node->backup('checked');
$node->stop;
command_ok([ 'pg_checksums', '--check', $node->data_dir ], 'and stay right');

$node->has_clean_log;
done_testing();
