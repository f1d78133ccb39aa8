# What crash recovery must not undo, and tables that it empties.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ 'wal_level = minimal', 'max_wal_senders = 0', 'max_wal_size = 1GB', 'txtable.max_workers = 0' ]);
my $table = 'TABLE t (k int PRIMARY KEY, a int) USING txtable';
my $load = 'INSERT INTO t SELECT g, 1 FROM generate_series(1, 2000) g';

# The WAL has no copy of the second database's files, so it must not remove the first one's.
$node->sql("CREATE UNLOGGED $table; $load");
for my $drop (1, 0)
{
	$node->sql('CREATE DATABASE reused OID 100000');
	$node->sql("CREATE EXTENSION txtable; CREATE $table; $load", 'reused');
	$node->sql('DROP DATABASE reused') if $drop;
}
$node->crash;
$node->start;
is($node->messages('SELECT sum(a) FROM t', 'reused'), '', "a database that took a dropped one's OID keeps its files");
is($node->sql("SELECT count(*) FROM txtable.verify('t')", 'reused'), 0, 'and is sound');

# Both sessions have seen the table without a storage id; the second adopts the one that the first chose.
my @sessions = map { $node->background_psql('postgres') } 1 .. 2;
is($_->query_safe('SELECT count(*) FROM t'), 0, 'an unlogged table is empty after a crash') for @sessions;
$sessions[0]->query_safe($load);
$sessions[1]->query_safe('INSERT INTO t VALUES (1, 2), (2001, 2)');
is($_->query_safe('SELECT count(*), sum(a) FROM t'), '2001|2003', 'and then has the rows of each writer')
  for @sessions;
$_->quit for @sessions;

$node->has_clean_log;
done_testing();
