# Removing a file conflicts with those of a standby's readers that could need it, and with no others.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Conflict;
use Txtable::Node;

my $primary = Txtable::Node->create('primary', conf => [ 'autovacuum = off', 'txtable.max_workers = 0' ]);
my $pair = Txtable::Conflict->new($primary);
my $standby = $pair->{standby};
my $cursor = 'DECLARE c CURSOR FOR SELECT a FROM t; FETCH c';
my $cluster = "SELECT txtable.cluster('t')";

sub reads_on
{
	my ($reader, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(scalar $reader->query("MOVE ALL c;\n\\echo :SQLSTATE :ROW_COUNT"), '00000 999', $name);
	return $reader->quit;
}

# More tables than a transaction keeps notes of.
$primary->sql(<<~'END');
	CREATE TABLE plain USING heap AS SELECT 1 AS k;
	CREATE TABLE many (k int) PARTITION BY LIST (k);
	SELECT format('CREATE TABLE many_%s PARTITION OF many FOR VALUES IN (%1$s) USING txtable', g)
	FROM generate_series(1, 40) g \gexec
	END
$pair->load($_) for qw(t other);
my @readers = map { $pair->reader($_) } 'TABLE plain', 'SELECT count(*) FROM other', 'TABLE many',
  'LOCK t IN ACCESS SHARE MODE';
ok(!$pair->replay_waits_after("INSERT INTO t VALUES (1, 9); $cluster"), 'replay passes those who have not read the table');
is($_->query_safe('SELECT sum(a) FROM t'), 2000, 'who can still read it as their snapshot saw it') for @readers;
$_->quit for @readers;

$pair->load('t');
$primary->sql("ALTER TABLE t SET (retention = '0')");
my $reader = $pair->reader('TABLE plain');
ok(!$pair->replay_waits_after("INSERT INTO t VALUES (1, 9); SELECT txtable.compact('t'), txtable.expire('t')"),
	'expiry passes them too');
is(scalar $reader->query("SELECT sum(a) FROM t;\n\\echo :SQLSTATE"), '40001', 'and then they are told so');
$reader->quit;

# A writer has an xid long before it writes any WAL, so the standby has not heard of the newest.
for my $before ('SELECT 1', 'TABLE many')
{
	$pair->load('t');
	$reader = $pair->reader("$before; $cursor");
	my $writer = $primary->background_psql('postgres');
	$writer->query_safe('BEGIN; INSERT INTO t VALUES (0, 0)');
	ok($pair->replay_waits_after($cluster), "replay waits for a reader of the files, after $before");
	reads_on($reader, 'who reads them all');
	$writer->quit;
}

$pair->load('t');
$primary->sql("$cluster; SELECT txtable.compact('t')");
$reader = $pair->reader($cursor);
$primary->sql('INSERT INTO t SELECT g, 3 FROM generate_series(1, 1000) g;' x 2 . "SELECT txtable.flush('t')");
ok(!$pair->replay_waits_after($cluster), 'files that came after a reader began do not conflict with it');
reads_on($reader, 'and it has its own');

# A reader on the primary holds the garbage back.  With no new xid, the snapshots all look alike.
$pair->load('t');
my $holder = $primary->background_psql('postgres');
$holder->query_safe("BEGIN; $cursor");
$primary->sql($cluster);
$reader = $pair->reader($cursor);
$holder->query_safe('COMMIT');
ok(!$pair->replay_waits_after("SELECT txtable.expire('t')"), 'nor do files that were garbage by then');
reads_on($reader, 'and it has their successor');
$holder->quit;

$pair->load('t');
$reader = $pair->reader('COMMIT; BEGIN; SELECT count(*) FROM t');
ok(!$pair->replay_waits_after($cluster), 'between statements, READ COMMITTED needs no file');
$reader->quit;

my $log_position = -s $standby->logfile;
$standby->configure('max_standby_streaming_delay = 10ms');
$standby->restart;
$pair->load('t');
@readers = map { $pair->reader($_) } $cursor, 'TABLE plain';
$primary->sql($cluster);
$primary->wait_for_catchup($standby);
like(slurp_file($standby->logfile, $log_position), qr/conflict with recovery/, 'past the delay, the reader is ended');
is($standby->sql("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"), 1, 'and no other');
$_->{run}->kill_kill for @readers;

$pair->load('t');
$reader = $pair->reader($cursor);
$standby->promote;
$standby->sql("$cluster; SELECT txtable.expire('t')");
reads_on($reader, 'a promoted standby keeps the files of its readers from before');

$_->has_clean_log for $primary, $standby;
done_testing();
