# A test server that preloads txtable, with the checks that most tests make on it.
package Txtable::Node;

use strict;
use warnings;

use parent 'PostgreSQL::Test::Cluster';

use Carp;
use Exporter 'import';
use File::Basename;
use File::Find;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(maintenance_of);
our $lib = dirname(dirname(__FILE__));

# Makes and starts a server that has the extension.  Besides init()'s parameters, `conf` gives
# settings.  The small tail limit lets a few hundred rows make delta files.
sub create
{
	my ($class, $name, %params) = @_;
	my $self = $class->new($name, install_path => $params{install_path});
	my @initdb = ('--wal-segsize=1', '--encoding=UTF8', '--locale=C', @{ $params{extra} // [] });

	$self->init(allows_streaming => 1, %params, extra => \@initdb);
	$self->configure(
		"shared_preload_libraries = 'txtable'", "txtable.tail_limit = '8kB'",
		"txtable.naptime = '100ms'", 'shared_buffers = 16MB',
		'max_connections = 20', 'max_worker_processes = 16',
		'max_prepared_transactions = 5', 'log_statement = none',
		'jit = off', @{ $params{conf} // [] });
	$self->start;
	$self->sql('CREATE EXTENSION txtable');
	return $self;
}

# A server that knows nothing of txtable.
sub create_stock
{
	my ($class, $name) = @_;
	my $self = $class->new($name);

	$self->init(extra => [ '--wal-segsize=1', '--encoding=UTF8', '--locale=C' ]);
	$self->configure('shared_buffers = 16MB', 'max_prepared_transactions = 5', 'log_statement = none');
	$self->start;
	return $self;
}

# Returns once the tables are copied.
sub subscribe
{
	my ($self, $name, $publisher, $publication, $options) = @_;

	$self->sql("CREATE SUBSCRIPTION $name CONNECTION '@{[ $publisher->connstr('postgres') =~ s/'//gr ]}' "
		  . "PUBLICATION $publication WITH (@{[ $options // 'enabled' ]})");
	$self->wait_for_subscription_sync($publisher, $name);
	return;
}

# Starts a server from one of this one's backups; takes `conf` and init_from_backup()'s parameters.
sub restore
{
	my ($self, $name, $backup, %params) = @_;
	my $copy = (ref $self)->new($name);

	$copy->init_from_backup($self, $backup, %params);
	$copy->configure('archive_mode = off', @{ $params{conf} // [] });
	$copy->start;
	return $copy;
}

# The inherited methods would abandon every other test file too, if this one's server has died.
sub start
{
	my ($self, %params) = @_;
	return 1 if $self->SUPER::start(%params, fail_ok => 1);
	return $params{fail_ok} ? 0 : croak $self->name . ' did not start';
}

sub stop
{
	my ($self, $mode, %params) = @_;
	return 1 if $self->SUPER::stop($mode, %params, fail_ok => 1);
	return fail($self->name . ' stops');
}

sub restart
{
	my ($self) = @_;
	$self->stop;
	return $self->start;
}

# Maintenance does not flush its WAL, and the inherited method waits only for what has been written.
sub wait_for_catchup
{
	my ($self, @arguments) = @_;
	$self->sql("SET synchronous_commit = local; SELECT pg_logical_emit_message(true, 'flush', '')");
	return $self->SUPER::wait_for_catchup(@arguments);
}

sub configure
{
	my ($self, @settings) = @_;
	$self->append_conf('postgresql.conf', join("\n", @settings));
	return;
}

sub major_version
{
	my ($self) = @_;
	return int(slurp_file($self->data_dir . '/PG_VERSION'));
}

sub sql
{
	my ($self, $sql, $database) = @_;
	return $self->safe_psql($database // 'postgres', $sql);
}

# What the statements print on stderr, with SQLSTATEs; they stop at the first error.
sub messages
{
	my ($self, $sql, $database) = @_;
	my (undef, undef, $stderr) =
	  $self->psql($database // 'postgres', $sql, extra_params => [ '-v', 'VERBOSITY=verbose' ]);
	return $stderr;
}

# Runs a script in the background.  The result has the IPC::Run `harness`, `stdout` and `stderr`.
sub spawn
{
	my ($self, $script) = @_;
	my $job = { stdout => '', stderr => '', file => File::Temp->new };

	append_to_file($job->{file}->filename, $script);
	local $ENV{PGAPPNAME} = $job->{name} = basename($job->{file}->filename);
	$job->{harness} = IPC::Run::start(
		[
			$self->installed_command('psql'), '-XAtq', '-v', 'ON_ERROR_STOP=1',
			'-v', 'VERBOSITY=verbose', '-d', $self->connstr('postgres'),
			'-f', $job->{file}->filename
		],
		'<', \undef, '>', \$job->{stdout}, '2>', \$job->{stderr});
	return $job;
}

# Runs the statements in a session that stays as they leave it until end_jobs().
sub hold
{
	my ($self, $statements) = @_;
	my $job = $self->spawn("$statements; SELECT pg_sleep(600);");

	$self->wait_until("SELECT wait_event = 'PgSleep' FROM pg_stat_activity WHERE application_name = '$job->{name}'");
	return $job;
}

sub end_jobs
{
	my ($self, @jobs) = @_;
	my $names = join ', ', map { "'$_->{name}'" } @jobs;

	$self->sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
		  . "WHERE backend_type = 'client backend' AND application_name IN ($names)");
	$_->{harness}->finish for @jobs;
	return;
}

sub eventually
{
	my ($self, $what, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	for (my $pause = 0.01; !$condition->(); $pause = $pause < 0.3 ? $pause * 1.5 : $pause)
	{
		croak $self->name . ": timed out waiting for $what" if time > $deadline;
		sleep $pause;
	}
	return;
}

sub wait_until
{
	my ($self, $query, $database) = @_;
	return $self->eventually($query, sub { $self->sql($query, $database) eq 't' });
}

# Runs five pgbench clients on scripts that are given as 'name@weight' => text.  Serialization
# failures and deadlocks are retried, unless the options say otherwise.
sub run_clients
{
	my ($self, $name, $options, %scripts) = @_;
	my @command = (qw(pgbench --no-vacuum --client=5 --random-seed=1 --max-tries=1000), split ' ', $options);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	for my $script (sort keys %scripts)
	{
		my $path = $self->basedir . "/${name}_$script";
		append_to_file($path =~ s/@\d+$//r, $scripts{$script});
		push @command, "--file=$path";
	}
	$self->command_checks_all([ @command, $self->connstr('postgres') ],
		0, [qr/number of failed transactions: 0 /], [qr/\A(pgbench: setting random seed.*\n)?\z/], $name);
	return;
}

# A script for those clients.
sub maintenance_of
{
	my ($table) = @_;
	return <<~"END";
		\\set step random(1, 4)
		SELECT CASE :step::int WHEN 1 THEN txtable.flush('$table')::text WHEN 2 THEN txtable.cluster('$table')::text
			WHEN 3 THEN txtable.compact('$table')::text ELSE txtable.expire('$table')::text END;
		END
}

# Creates what twins.sql describes, with rows in base files, in delta files and in the tail.
sub create_twins
{
	my ($self, $database) = @_;
	$self->sql(slurp_file("$lib/twins.sql") . <<~'END', $database);
		SELECT change(1, 2000);
		CALL remember();
		SELECT txtable.compact('t');
		SELECT change(2, 500);
		CALL remember();
		SELECT change(3, 10);
		END
	return;
}

# Gives t real indexes, which txtable.verify compares with it.
sub index_twins
{
	my ($self, $database) = @_;
	$self->sql('CREATE INDEX t_a ON t (a DESC) INCLUDE (b); CREATE UNIQUE INDEX t_b ON t (b)', $database);
	return;
}

# The rows that only one of two queries returns, under one snapshot; empty if they agree.
sub differences
{
	my ($self, $ours, $theirs, $database) = @_;
	return $self->sql(<<~"END", $database);
		SELECT 'extra', extra::text FROM (($ours) EXCEPT ALL ($theirs)) extra UNION ALL
		SELECT 'missing', missing::text FROM (($theirs) EXCEPT ALL ($ours)) missing UNION ALL
		SELECT 'nothing to compare', '' WHERE NOT EXISTS ($theirs) LIMIT 10
		END
}

# Creates what merged.sql describes.
sub create_merged_tables
{
	my ($self) = @_;
	$self->sql(slurp_file("$lib/merged.sql") . 'SELECT post_events(0, 300, 0)');
	return;
}

# Tests that those tables agree with their journal.
sub has_merged_events
{
	my ($self, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($self->sql(<<~'END'), '', "$name: groups, folds and deletes agree with the journal");
		TABLE wrongly_merged LIMIT 10;
		SELECT v.* FROM unnest('{stitched,folded,mirrored}'::regclass[]) t, txtable.verify(t) v;
		END
}

# Creates what members.sql describes.
sub create_members
{
	my ($self) = @_;
	$self->sql(slurp_file("$lib/members.sql"));
	return;
}

# Leaves its deletes in a base, in a flushed delta, in a transaction's own file and in the tail.  The
# rows that follow each are late: that for a lapsed delete wins, and the other loses.
sub delete_members
{
	my ($self) = @_;
	my $late = sub { "INSERT INTO members VALUES ($_[0], 3, false), ($_[0] + 19, 3, false)" };

	$self->sql(<<~"END");
		CALL delete_members(1, '8kB');
		SELECT txtable.compact('members');
		CALL delete_members(21, '8kB');
		@{[ $late->(21) ]};
		SELECT txtable.flush('members');
		CALL delete_members(41, '0');
		SET txtable.tail_limit = 0;
		@{[ $late->(41) ]};
		RESET txtable.tail_limit;
		CALL delete_members(61, '8kB');
		@{[ $late->(61) ]};
		END
	return;
}

# Tests that late rows still lose to those deletes, before and after compaction, and that newer ones win.
sub remembers_deletes
{
	my ($self, $name) = @_;
	my $late = 'INSERT INTO members SELECT k, 4, false FROM generate_series(1, 80) k; TABLE all_members';
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is($self->sql(<<~"END"), <<~'END' =~ s/\n$//r, "$name: deletes are remembered");
		TABLE all_members;
		$late;
		SELECT txtable.compact('members') \\g /dev/null
		$late;
		INSERT INTO members SELECT k, 6, false FROM generate_series(10, 80, 20) k;
		TABLE all_members;
		SELECT * FROM txtable.verify('members');
		END
		40:3 60:3 80:3
		20:4 40:4 60:4 80:4
		20:4 40:4 60:4 80:4
		10:6 20:4 30:6 40:4 50:6 60:4 70:6 80:4
		END
}

# Tests that t equals its twin, and that txtable.verify finds nothing.
sub is_sound
{
	my ($self, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(
		$self->differences('TABLE t', 'TABLE twin', $database)
		  . $self->sql("SELECT * FROM txtable.verify('t')", $database),
		'', "$name: the table is sound");
}

# Tests that each remembered version of t reads as it did.
sub has_history
{
	my ($self, $name, $database) = @_;
	my @versions = split /\n/, $self->sql('SELECT DISTINCT version FROM remembered', $database);
	my $then = join ' UNION ALL ',
	  map { "SELECT $_, * FROM txtable.version_as_of(NULL::t, $_)" } @versions;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($self->differences($then, 'TABLE remembered', $database),
		'', "$name: history is intact");
}

# Every base and delta file in the data directory, as a path relative to it.
sub files_on_disk
{
	my ($self) = @_;
	my $data = $self->data_dir;
	my @files;

	no warnings 'File::Find';    ## no critic (ProhibitNoWarnings)
	find({ no_chdir => 1, wanted => sub { push @files, $1 if m{/(txtable/\d+/\w+/[^/]+)$} } },
		"$data/txtable");
	@files = sort @files;
	return @files;
}

# Tests that the files on disk come to be exactly those of the tables in database postgres.
sub has_no_orphans
{
	my ($self, $name) = @_;
	my ($listed, $found);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	my $gone = eval {
		$self->eventually(
			'orphans to go',
			sub {
				$listed = $self->sql(<<~'END');
					SELECT txtable.expire(relid) FROM txtable.tables \g /dev/null
					SELECT path FROM txtable.tables, txtable.files(relid) UNION
					SELECT path FROM pg_index JOIN txtable.tables ON relid = indrelid, txtable.files(indexrelid) ORDER BY 1
					END
				$found = join "\n", $self->files_on_disk;
				return $found eq $listed;
			});
		1;
	};
	return ok($gone, "$name: no file is orphaned") || diag("$@on disk:\n$found\nlisted:\n$listed");
}

sub is_alive
{
	my ($pid) = @_;
	my $status = eval { slurp_file("/proc/$pid/stat") } // '';
	return $status =~ /\) [^Z]/;
}

# Kills the postmaster and each of its children with SIGKILL, as nearly at once as can be.  Also
# clears up after a server that has died by itself.
sub crash
{
	my ($self) = @_;
	my $postmaster = $self->{_pid};

	if (defined $postmaster && is_alive($postmaster))
	{
		kill 'STOP', $postmaster;
		$self->eventually('the postmaster to pause',
			sub { !is_alive($postmaster) || slurp_file("/proc/$postmaster/stat") =~ /\) T/ });
		my @children = map { /^(\d+) .*\) \S $postmaster / ? $1 : () }
		  map { eval { slurp_file($_) } // () } glob '/proc/[0-9]*/stat';
		kill 'KILL', @children, $postmaster;
		$self->eventually('the processes to die',
			sub { !grep { is_alive($_) } @children, $postmaster });
	}
	$self->{_pid} = undef;

	# Until init reaps the postmaster, its lock files would keep the next one from starting.
	unlink $self->data_dir . '/postmaster.pid', $self->host . '/.s.PGSQL.' . $self->port . '.lock';
	return;
}

# Tests that the log shows no crash or internal error, other than SIGKILL.
sub has_clean_log
{
	my ($self) = @_;
	my @lines = grep { /TRAP:|PANIC:|terminated by signal (?!9:)|Sanitizer|runtime error:/ }
	  split /\n/, slurp_file($self->logfile);
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(join("\n", @lines), '', $self->name . ': no process crashed');
}

1;
