# What this library makes of sections, features and versions that only a later release knows.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Fork qw(section);
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'txtable.max_workers = 0', 'autovacuum = off' ]);
my $data = $node->data_dir;
my $xid = $node->sql('SELECT txid_current()');
my ($must_know, $skippable) = (1000, 0x8000 | 1000);
my %places = (
	metapage => sub { $_[0]->add_to_metapage(section($_[1], 'later')) },
	commit => sub { $_[0]->add_commit($xid, section($_[1], 'later')) },
	step => sub { $_[0]->add_entry('log', 2, section($_[1], 'later')) },
	entry => sub { $_[0]->add_entry('log', $_[1], 'later') },
	history => sub { $_[0]->add_entry('history', $_[1], 'later') });
my %changes = (
	version => sub { $_[0]->set_version(3) },
	to_read => sub { $_[0]->set_features(1 << 31, 0, 0) },
	to_write => sub { $_[0]->set_features(0, 1 << 31, 0) },
	optional => sub { $_[0]->set_features(0, 0, 1 << 31)->add_to_metapage(section($skippable, 'x')) },
	cut_short => sub { $_[0]->add_entry('log', 2, substr section($skippable, 'later'), 0, -1) });
for my $place (keys %places)
{
	$changes{"skip_$place"} = sub { $places{$place}->($_[0], $skippable) };
	$changes{"know_$place"} = sub { $places{$place}->($_[0], $must_know) };
}
my @tables = sort keys %changes;

$node->sql('CREATE TABLE twin USING heap AS SELECT k, k AS a FROM generate_series(1, 1001) k;' . join '',
	map { <<~"END" } @tables, 'plain');
	CREATE TABLE $_ (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 1);
	INSERT INTO $_ SELECT * FROM twin WHERE k > 1;
	SELECT txtable.flush('$_');
	INSERT INTO $_ VALUES (1, 1);
	END
my %rules = (
	grouped => "merge_engine = versioned, version_groups = 'a()'",
	multiplied => "merge_engine = aggregation, aggregates = 'a=product'",
	summed => "merge_engine = aggregation, aggregates = 'a=sum'");
$node->sql("CREATE TABLE $_ (k int PRIMARY KEY, a int) USING txtable WITH ($rules{$_}); INSERT INTO $_ VALUES (1, 1)")
  for sort keys %rules;
my %forks = split /[|\n]/, $node->sql('SELECT relid, pg_relation_filepath(relid) FROM txtable.tables');
my %directories = split /[|\n]/,
  $node->sql("SELECT DISTINCT relid, regexp_replace(path, '/[^/]*\$', '') FROM txtable.tables, txtable.files(relid)");

sub fork_of { my ($table) = @_; return Txtable::Fork->load("$data/$forks{$table}"); }
sub unnamed_file { my ($table) = @_; return "$data/$directories{$table}/delta-0000-0-00000000000000ff"; }

$node->stop;
run_log([ 'pg_checksums', '--disable', '--no-sync', $data ]);
$changes{$_}->(fork_of($_))->save for @tables;
append_to_file(unnamed_file($_), 'later') for @tables, 'plain';
$node->start;

sub is_refused
{
	my ($table, $statement) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($node->messages($statement), qr/ERROR:  0A000: txtable table "$table".*HINT:  Install/s,
		"refused: $statement");
}

my @unreadable = qw(version to_read know_metapage know_commit know_step know_entry);
is_refused($_, "TABLE $_") for @unreadable;
is_refused($_, "BEGIN; INSERT INTO $_ VALUES (0, 0)"), is_refused($_, "TRUNCATE $_")
  for qw(version to_read to_write know_metapage);
is_refused('know_history', "SELECT txtable.history('know_history')");
like($node->messages('TABLE cut_short'), qr/XX001/, 'a section that is cut short is damage');
is($node->sql("SELECT last_error ~ 'cannot read' FROM txtable.tables WHERE tablename = 'to_read'"),
	't', 'txtable.tables says why');

is($node->differences('TABLE to_write', 'TABLE twin'), '', "a writer's feature does not stop readers");
is_refused('to_write', $_)
  for 'DELETE FROM to_write', 'VACUUM to_write', 'VACUUM FULL to_write',
  'ALTER TABLE to_write SET (buckets = 2)', 'ALTER TABLE to_write ALTER a TYPE bigint',
  "SELECT txtable.create_tag('to_write', 'tag')",
  map { "SELECT txtable.$_('to_write')" } qw(flush compact expire);

# The workers sweep every table that they can, and the database's directory.
$node->configure('txtable.max_workers = 2');
$node->restart;
$node->eventually('the sweep', sub { !-e unnamed_file('plain') });
$node->wait_until("SELECT bool_and(failures > 0) FROM txtable.tables WHERE tablename = ANY ('{to_write,"
	  . join(',', @unreadable) . "}')");
ok(-e unnamed_file($_), "the sweep leaves $_ alone") for @unreadable, 'to_write';
$node->configure('txtable.max_workers = 0');
$node->restart;

# Enough commits for the log to be trimmed, which writes the manifest out without what was skipped.
my @usable = ('optional', map { "skip_$_" } sort keys %places);
for my $table (@usable)
{
	is($node->differences("TABLE $table", 'TABLE twin'), '', "$table is read");
	$node->sql(<<~"END");
		DO 'BEGIN FOR k IN 1 .. 400 LOOP INSERT INTO $table VALUES (k, k); COMMIT; END LOOP; END';
		SELECT txtable.compact('$table'), count(*) FROM txtable.history('$table');
		END
	is($node->differences("TABLE $table", 'TABLE twin') . $node->sql("SELECT txtable.verify('$table')"),
		'', "$table is written to and maintained");
}
$node->stop;
is(join(' ', fork_of('optional')->features), '0 0 0', 'a writer clears the optional features that it does not know');
is(join(' ', fork_of('to_write')->features), '0 2147483648 0', 'and no others');
is(join(' ', map { (fork_of($_)->features)[0] } qw(grouped multiplied summed plain)),
	'1 1 0 0', 'only tables with newer merge rules are closed to libraries that lack them');
$node->start;

is($node->messages('DROP TABLE ' . join ', ', @tables), '', 'all can be dropped');
is(join(' ', grep { -e "$data/$directories{$_}" } @tables), 'version', 'with their files, if the version is known');
$node->has_clean_log;
done_testing();
