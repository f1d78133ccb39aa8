# Makes each file operation of each kind of work fail in turn, or cancels the statement there.
use strict;
use warnings;

use POSIX qw(EIO EMFILE ENOSPC SIGINT);
use Test::More;
use Txtable::FaultyNode;

# No worker runs, so that the calls are counted within one statement.
my $node = Txtable::FaultyNode->create('main',
	conf => [ 'txtable.max_workers = 0', 'autovacuum = off', 'max_files_per_process = 64' ]);
$node->create_twins;
$node->sql("ALTER TABLE t SET (retention = '0')");

my %faults = (
	'a full disk' => { calls => 'write,mkdir', errno => ENOSPC, says => qr/53100.*No space left/ },
	'a failed read' => { calls => 'read', errno => EIO, says => qr{58030.*Input/output error} },
	'a failed fsync' => { calls => 'fsync', errno => EIO, says => qr{58030.*Input/output error} },
	'no descriptors' => { calls => 'open', errno => EMFILE, says => qr/53000.*Too many open files/ },
	'a failed unlink' => { calls => 'unlink', errno => EIO, says => qr{Input/output error} },
	'a cancel' => { calls => 'open,read,write,fsync,unlink', signal => SIGINT, says => qr/57014|^$/ });

# What to do first, and then the statement that meets the fault.
my %work = (
	commit => [ '', 'SELECT change(:n, 400)' ],
	flush => [ 'SELECT change(:n, 10)', "SELECT txtable.flush('t')" ],
	clustering =>
	  [ 'SELECT change(:n, 300); SELECT change(-:n, 300)', "SELECT txtable.cluster('t')" ],
	compaction => [ 'SELECT change(:n, 300)', "SELECT txtable.compact('t'), txtable.expire('t')" ],
	rewrite => [ '', 'ALTER TABLE t ALTER a TYPE int USING a + 0' ]);

my $seed = 100;
for my $fault (sort keys %faults)
{
	for my $kind (sort keys %work)
	{
		my ($prepare, $statement) = map { s/:n/$seed/gr } @{ $work{$kind} };
		my $start_afresh = "SELECT txtable.compact('t'), txtable.expire('t'); $prepare";
		my @wrong;

		$seed++;
		$node->sql($start_afresh);

		# Ends at the first call that the statement does not make: then it has succeeded.
		for (my $at = 1;; $at += $ENV{TXTABLE_LONG} ? 1 : 1 + int($at / 3))
		{
			$node->inject(%{ $faults{$fault} }, at => $at);

			# A failure to tidy up after the commit is only logged.
			my $messages = $node->messages("SET client_min_messages = log; $statement");
			my $struck = $node->heal;

			# After a failed fsync PostgreSQL's rule is to stop and recover.
			if ($messages =~ /PANIC/ && $fault eq 'a failed fsync')
			{
				$node->crash;
				$node->start;
			}
			push @wrong, "call $at: $messages" if $messages !~ ($struck ? $faults{$fault}{says} : '^$');
			push @wrong, $node->differences('TABLE t', 'TABLE twin') || ();
			last if !$struck || @wrong;

			# A late fault lets the work succeed, and the next try would have more calls, or none.
			$node->sql($start_afresh) if $messages !~ /ERROR/;
		}
		is("@wrong", '', "$fault during $kind: a clear error, and then work resumes");
	}
	$node->is_sound($fault);
}

# Small commits go to the table's own pages.
my $fork = $node->sql("SELECT pg_relation_filepath('t')");
$node->inject(calls => 'write', path => $fork, errno => ENOSPC, at => 1);
like($node->messages(join '', map { "SELECT change($_, 20);" } 1000 .. 1100),
	qr/53100/, 'a full disk under the tail is an error');
$node->heal;
$node->sql('SELECT change(1200, 20)');
$node->is_sound('after a full disk under the tail');

# Far more files than the backend may keep open.
$node->sql('ALTER TABLE t SET (buckets = 100); SELECT change(1300, 2000); SELECT change(1301, 2000)');
is($node->differences('SELECT * FROM t ORDER BY k OFFSET 0', 'TABLE twin'),
	'', '300 files are read in order with 64 descriptors');
$node->sql('ALTER TABLE t SET (buckets = 2)');

# The worker reports its failure, and resumes by itself.
$node->sql('SELECT change(1400, 4000)');
$node->inject(calls => 'write', errno => ENOSPC, at => 1);
$node->sql(<<~'END');
	ALTER TABLE t SET (auto_maintenance = on);
	ALTER SYSTEM SET txtable.max_workers = 2;
	SELECT pg_reload_conf();
	END
$node->wait_until("SELECT last_error LIKE '%No space left%' FROM txtable.tables");
$node->heal;
$node->wait_until("SELECT count(*) = 0 FROM txtable.files('t') WHERE current AND kind = 'delta'");
$node->is_sound('after the worker met a full disk');
$node->has_no_orphans('at the end');
done_testing();
