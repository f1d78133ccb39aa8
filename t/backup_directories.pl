# A base backup outlasts the removal of directories, and users are told of those that it would lack.
use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename;
use IPC::Run;
use POSIX qw(SIGSTOP);
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::FaultyNode;

my $primary = Txtable::FaultyNode->create('primary', conf => [ 'wal_keep_size = 64MB', "txtable.naptime = '10ms'" ]);
$primary->backup('base');
my $standby = $primary->restore('standby', 'base', has_streaming => 1);
my $rows = 'SELECT generate_series(1, 2000)';

sub create_table
{
	my ($table, $database) = @_;
	return dirname $primary->sql(<<~"END", $database);
		CREATE TABLE $table (k int PRIMARY KEY) USING txtable WITH (auto_maintenance = off);
		INSERT INTO $table $rows;
		SELECT min(path) FROM txtable.files('$table');
		END
}

sub start_backup
{
	my ($node, $name, @options) = @_;
	return IPC::Run::start(
		[ qw(pg_basebackup --no-sync -c fast -d), $node->connstr, '-D', $node->backup_dir . "/$name", @options ]);
}

sub present
{
	my ($node, @directories) = @_;
	return scalar grep { -d $node->data_dir . "/$_" } @directories;
}

# The sender is stopped between its lstat of the directory and its opendir.
for my $node ($primary, $standby)
{
	my $name = 'on_' . $node->name;
	my $directory = create_table($name);
	my $sender;

	$primary->wait_for_catchup($standby);
	$node->inject(calls => 'list', path => "./$directory", at => 1, signal => SIGSTOP);
	my $backup = start_backup($node, 'stopped');
	$node->eventually(
		'the sender to stop',
		sub {
			$sender = $node->sql("SELECT pid FROM pg_stat_replication WHERE state = 'backup'");
			return $sender && slurp_file("/proc/$sender/stat") =~ /\) T/;
		});
	$primary->sql("TRUNCATE $name; INSERT INTO $name $rows LIMIT 1500");
	$primary->wait_for_catchup('standby');
	$node->heal;
	kill 'CONT', $sender;
	ok($backup->finish, "$name: the backup finishes") or next;

	my $copy = $node->restore("copy_of_$name", 'stopped');
	is($copy->sql("SELECT count(*) FROM $name"), 1500, "$name: and is whole");
	$copy->stop;
}

# Each other way in which a directory goes, under backups too slow to end.
$primary->sql("CREATE DATABASE doomed; CREATE DATABASE reborn OID 50000");
$primary->sql('CREATE EXTENSION txtable', $_) for qw(doomed reborn);
my @directories = map { create_table($_) } qw(dropped rewritten swept);
push @directories, map { ($_, dirname $_) } create_table('t', 'doomed');
create_table('t', 'reborn');
$primary->wait_for_catchup($standby);

my @backups = map { start_backup($_, 'slow', qw(--max-rate=32k -X none)) } $primary, $standby;
$_->wait_until("SELECT count(*) = 1 FROM pg_stat_progress_basebackup WHERE phase ~ 'streaming'") for $primary, $standby;
push @directories, dirname $primary->sql(<<~"END");
	DROP TABLE dropped;
	VACUUM FULL rewritten;
	BEGIN; DROP TABLE swept; PREPARE TRANSACTION 'drop'; COMMIT PREPARED 'drop';
	DROP DATABASE doomed;
	DROP DATABASE reborn;
	CREATE DATABASE reborn OID 50000;
	BEGIN;
	CREATE TABLE aborted (k int) USING txtable;
	SET txtable.write_buffer = '64kB';
	INSERT INTO aborted SELECT generate_series(1, 20000);
	SELECT 'txtable/' || d.oid || '/' || name || '/' || 'file'
	FROM pg_database d, pg_ls_dir('txtable/' || d.oid) name, pg_ls_dir('txtable/' || d.oid || '/' || name) file
	WHERE datname = 'postgres' AND file ~ ('-' || txid_current() || '-') LIMIT 1;
	ROLLBACK;
	END
$primary->sql('CREATE EXTENSION txtable; CREATE TABLE no_files (k int) USING txtable', 'reborn');
my $pattern = join '|', @directories;
for my $node ($primary, $standby)
{
	$node->eventually('the files to go', sub { $primary->wait_for_catchup('standby'); !grep { /^($pattern)\// } $node->files_on_disk });
	is(present($node, @directories), 6, $node->name . ': the files go at once, but the directories stay');
}

$_->kill_kill for @backups;
$_->wait_until('SELECT count(*) = 0 FROM pg_stat_progress_basebackup') for $primary, $standby;
$primary->eventually('the leftovers to go', sub { present($primary, @directories) == 0 });
$standby->eventually(
	'the leftovers to go',
	sub {
		$primary->sql("TRUNCATE rewritten; INSERT INTO rewritten $rows");
		return present($standby, @directories) == 0;
	});
is(present($_, 'txtable/50000'), 1, $_->name . ': they go afterwards, but for one that is in use again') for $primary, $standby;

# A symbolic link at each level.
my $data = $primary->data_dir;
my $storage = create_table('linked');
my $file = $primary->sql("SELECT min(path) FROM txtable.files('linked')");
my $away = $primary->basedir . '/away';
my $status = "SELECT status, last_error FROM txtable.tables WHERE tablename = 'linked'";
my $verify = "SELECT path, problem FROM txtable.verify('linked')";

sub restart_with
{
	my ($change) = @_;
	$primary->stop;
	$change->() or die "could not change the directories: $!";
	my $position = -s $primary->logfile;
	$primary->start;
	return slurp_file($primary->logfile, $position);
}

for my $link ('txtable', dirname($storage), $storage, $file)
{
	my $problem = qr/backups will lack the files .*?"$link" is a symbolic link.*?mount point/s;
	my $log = restart_with(sub { rename("$data/$link", $away) && symlink(abs_path($away), "$data/$link") });

	is($primary->sql("INSERT INTO linked $rows; SELECT count(*) FROM linked"), 2000, "$link: writes go on");
	like($primary->sql($verify), qr/^\|$problem[^\n]*$/, "$link: verify says that backups lack it");
	if ($link ne $file)
	{
		like($log, $problem, "$link: so does the log");
	}
	unlink "$data/$link" and rename $away, "$data/$link" or die "could not put $link back: $!";
}

# What a mount point holds.
like(restart_with(sub { mkdir "$data/txtable/lost+found", 0 }), qr/backups will fail.*lost\+found/, 'an unreadable lost+found is reported');
unlike(restart_with(sub { chmod(oct 700, "$data/txtable/lost+found") && mkdir "$data/@{[ dirname $storage ]}/lost+found" }),
	qr/backups will/, 'a readable one is not');
is($primary->sql("$verify; $status"), 'auto_maintenance is off|', 'nor is anything else');
$primary->sql('CREATE DATABASE copied TEMPLATE postgres', 'template1');
$primary->backup('mounted');
is($primary->restore('mounted', 'mounted')->sql('SELECT count(*) FROM linked', 'copied'), 2000, 'copies and backups get past it');

$_->has_clean_log for $primary, $standby;
done_testing();
