# A table keeps release 1.0's format until it is written to.  From then on 1.0 refuses it, unharmed.
use strict;
use warnings;

use Test::More;
use Txtable::Fork;
use Txtable::ReleaseNode;

my $node = Txtable::ReleaseNode->create('main', conf => [ 'txtable.max_workers = 0', 'autovacuum = off' ]);
my @tables = qw(only_read written flushed emptied);

$node->sql('CREATE TABLE twin USING heap AS SELECT k, k AS a FROM generate_series(1, 1001) k;' . join '',
	map { <<~"END" } @tables);
	CREATE @{[ $_ eq 'emptied' ? 'UNLOGGED' : '' ]} TABLE $_ (k int PRIMARY KEY, a int) USING txtable
	  WITH (buckets = 3, auto_maintenance = off);
	INSERT INTO $_ SELECT * FROM twin WHERE k > 1;
	INSERT INTO $_ VALUES (1, 1);
	END
my %forks = split /[|\n]/, $node->sql('SELECT relid, pg_relation_filepath(relid) FROM txtable.tables');

sub versions
{
	return join ' ', map { Txtable::Fork->load($node->data_dir . "/$_")->version } @forks{@tables},
	  "$forks{emptied}_init";
}

$node->install_this_code;
$node->restart;
is($node->differences("TABLE $_", 'TABLE twin'), '', "$_ is read") for @tables;
$node->sql('CHECKPOINT');
is(versions(), '1 1 1 1 1', 'reading changes no version');

$node->sql(<<~'END');
	INSERT INTO emptied VALUES (2, 2);
	SELECT txtable.flush('flushed');
	INSERT INTO written VALUES (2, 2);
	CREATE TABLE created USING txtable AS TABLE twin;
	END
$node->stop('immediate');

$node->install_release;
ok(!$node->start(fail_ok => 1), "1.0 does not replay this code's WAL");
like(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/WAL record has format version 2/, 'and says why');

$node->install_this_code;
$node->start;
is($node->sql('SELECT count(*) FROM emptied'), 0, 'the crash has emptied the unlogged table');
$node->sql('INSERT INTO emptied TABLE twin; INSERT INTO emptied VALUES (1, 1)');
$node->stop;
is(versions(), '1 2 2 2 2', 'a write changes the version, of the init fork too, across a crash');

my @changed = qw(written flushed emptied created);
my @files = $node->files_on_disk;
$node->install_release;
$node->configure('txtable.max_workers = 2');
$node->start;
is($node->differences('TABLE only_read', 'TABLE twin'), '', '1.0 reads the table that was only read');
for my $table (@changed)
{
	like($node->messages($_), qr/ERROR:  0A000: txtable table "$table" has format version 2/, "1.0 refuses: $_")
	  for "TABLE $table", "INSERT INTO $table VALUES (0, 0)", "VACUUM FULL $table";
}
$node->sql('BEGIN; TRUNCATE written; DROP TABLE flushed; ROLLBACK');
$node->wait_until("SELECT count(*) = 4 FROM txtable.tables WHERE failures > 0");
$node->stop;
is_deeply([ $node->files_on_disk ], \@files, "1.0's workers remove no file");

$node->install_this_code;
$node->start;
is($node->differences("TABLE $_", 'TABLE twin'), '', "$_ is unharmed") for @changed;
$node->has_clean_log;
done_testing();
