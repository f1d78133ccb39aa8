# A query that is running on a standby keeps its files when the standby is promoted.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $primary = Txtable::Node->create('primary', conf => [ 'autovacuum = off', 'txtable.max_workers = 0' ]);
$primary->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable;
	INSERT INTO t SELECT g, 1 FROM generate_series(1, 1000) g;
	SELECT txtable.flush('t');
	INSERT INTO t SELECT g, 2 FROM generate_series(1, 1000) g;
	SELECT txtable.flush('t');
	END
$primary->backup('base');
my $standby = $primary->restore('standby', 'base', has_streaming => 1);
$primary->wait_for_catchup($standby);

# The primary's own reader makes it stamp the files, by a clock that is behind the standby's.
my ($holder, $reader) = map { $_->background_psql('postgres', on_error_stop => 0) } $primary, $standby;
$_->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT a FROM t; FETCH c') for $holder, $reader;
$primary->sql("SELECT txtable.cluster('t')");
$primary->wait_for_catchup($standby);
$holder->quit;

my $garbage = "SELECT txtable.expire('t') \\g /dev/null\nSELECT garbage_bytes > 0 FROM txtable.tables";
$standby->promote;
is($standby->sql($garbage), 't', 'the replaced files stay');
is(scalar $reader->query("MOVE ALL c;\n\\echo :SQLSTATE :ROW_COUNT"), '00000 999', 'the query finishes');
$reader->query('COMMIT');
$reader->quit;
is($standby->sql($garbage), 'f', 'and then they go');

$_->has_clean_log for $primary, $standby;
done_testing();
