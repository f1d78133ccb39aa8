# A test server that runs under faults.c: its disk can fail, and it can lose power.
package Txtable::FaultyNode;

use strict;
use warnings;

use parent 'Txtable::Node';

use Cwd qw(abs_path);
use File::Compare qw(compare);
use File::Copy qw(copy);
use File::Find;
use File::Path qw(make_path remove_tree);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file system_or_bail);

sub state_dir
{
	my ($self) = @_;
	return abs_path($self->basedir) . '/faults';
}

sub environment
{
	my ($self) = @_;
	my $library = $self->state_dir . '/faults.so';

	make_path($self->state_dir);
	system_or_bail(qw(cc -Wall -Werror -O1 -shared -fPIC -o),
		$library, "$Txtable::Node::lib/faults.c", '-ldl')
	  unless -f $library;
	return (
		%ENV,
		LD_PRELOAD => $library,
		FAULTS_STATE => $self->state_dir,
		FAULTS_DATA => abs_path($self->data_dir));
}

sub start
{
	my ($self, @params) = @_;
	local %ENV = $self->environment;

	$self->adjust_conf('postgresql.conf', 'fsync', 'on');
	return $self->SUPER::start(@params);
}

# Among `calls` (open, read, write, fsync, list, mkdir, unlink) on paths that contain `path`, makes
# number `at` and all later ones fail with `errno`, or makes number `at` raise `signal`.
sub inject
{
	my ($self, %fault) = @_;
	my $state = $self->state_dir;

	$self->heal;
	append_to_file("$state/next", join ' ', $fault{calls}, $fault{path} // 'txtable/',
		$fault{at}, $fault{errno} // -$fault{signal});
	rename "$state/next", "$state/rule" or die "could not set the rule: $!";
	$self->{fault_at} = $fault{at};
	return;
}

# Makes every read of a table's file take as long as a disk's.
sub slow_down_reads
{
	my ($self) = @_;
	return $self->inject(calls => 'read', at => 1, errno => 0);
}

# How often the server has asked the operating system to prefetch a part of a table's file.
sub prefetches
{
	my ($self) = @_;
	return -s $self->state_dir . '/advice' || 0;
}

# How many calls the fault has matched so far.
sub matched_calls
{
	my ($self) = @_;
	return -s $self->state_dir . '/count' || 0;
}

# Ends the fault, and says whether it struck.
sub heal
{
	my ($self) = @_;
	my $state = $self->state_dir;

	unlink "$state/rule";
	my $count = $self->matched_calls;
	unlink "$state/count";
	return $count >= ($self->{fault_at} // 1);
}

# Restarts with the whole data directory on stable storage, and notes each sync from then on.
sub track_syncs
{
	my ($self) = @_;

	$self->stop;
	$self->configure('recovery_init_sync_method = syncfs');
	make_path($self->state_dir . '/synced');
	{
		local %ENV = $self->environment;
		delete $ENV{FAULTS_FORGET};
		system_or_bail('initdb', '--sync-only', $self->data_dir);
	}
	$self->start;
	return;
}

sub revert_file
{
	my ($self, $path) = @_;
	my $synced = $self->state_dir . '/synced/contents-' . (stat $path)[1];

	$synced = '/dev/null' unless -f $synced;
	copy($synced, $path) or die "could not revert $path: $!" if compare($synced, $path);
	return;
}

# Maps the names that a directory had at its last sync to their inodes; 0 for a directory.
sub synced_entries
{
	my ($self, $directory) = @_;
	my $list = $self->state_dir . '/synced/entries' . $directory =~ tr{/}{-}r;

	return -f $list ? reverse split(' ', slurp_file($list)) : ();
}

sub rebuild_directory
{
	my ($self, $directory) = @_;
	my %entries = $self->synced_entries($directory);

	mkdir($self->data_dir . $directory, oct 700) or die "could not make $directory: $!";
	while (my ($name, $inode) = each %entries)
	{
		if ($inode == 0)
		{
			$self->rebuild_directory("$directory/$name");
			next;
		}
		link($self->state_dir . "/synced/held-$inode", $self->data_dir . "$directory/$name")
		  or die "could not bring back $directory/$name: $!";
	}
	return;
}

# Kills the server and discards all that was not synced: the contents of every file, WAL included,
# and the entries of txtable's directories.  Entries of PostgreSQL's own directories stay, because
# it relies on the file system for those of new relations.
sub lose_power
{
	my ($self) = @_;
	my $data = $self->data_dir;

	$self->crash;
	remove_tree("$data/txtable");
	my %top = $self->synced_entries('');
	$self->rebuild_directory('/txtable') if exists $top{txtable};
	find({ no_chdir => 1, wanted => sub { $self->revert_file($_) if -f && !/\.(conf|signal)$/ } },
		$data);
	return;
}

1;
