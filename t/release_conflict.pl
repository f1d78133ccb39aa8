# The removals of a primary on release 1.0 name no table, but conflict only with its readers.
use strict;
use warnings;

use Test::More;
use Txtable::Conflict;
use Txtable::ReleaseNode;

my $primary = Txtable::ReleaseNode->create('primary', conf => [ 'autovacuum = off', 'txtable.max_workers = 0' ]);
my $pair = Txtable::Conflict->new($primary);

$pair->load($_) for qw(t other);
my $reader = $pair->reader('DECLARE c CURSOR FOR SELECT a FROM t; FETCH c');
ok(!$pair->replay_waits_after("SELECT txtable.cluster('other')"), 'replay passes a reader of another table');
ok($pair->replay_waits_after("SELECT txtable.cluster('t')"), 'and waits for a reader of this one');
is(scalar $reader->query("MOVE ALL c;\n\\echo :SQLSTATE :ROW_COUNT"), '00000 999', 'who reads all its files');
$reader->quit;

$_->has_clean_log for $primary, $pair->{standby};
done_testing();
