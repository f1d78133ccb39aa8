# pg_repack is refused on txtable tables, whose files it would swap for others, and works on heap tables.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main');
plan skip_all => 'this server has no pg_repack'
  if !$node->sql("SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'");
$node->create_twins;
$node->index_twins;
$node->sql('CREATE EXTENSION pg_repack');

my @repack = ('pg_repack', '--dbname', 'postgres');
my $files = "SELECT array_agg(relfilenode ORDER BY oid) FROM pg_class WHERE relname IN ('t', 't_pkey', 't_a', 't_b')";
my $before = $node->sql($files);
local $ENV{PGHOST} = $node->host;
local $ENV{PGPORT} = $node->port;

for my $default (qw(heap txtable))
{
	local $ENV{PGOPTIONS} = "-c default_table_access_method=$default";
	for my $what ([qw(--table t)], [qw(--table t --only-indexes)])
	{
		my (undef, $errors) = run_command([ @repack, @$what ]);
		like($errors, qr/pg_repack is not supported on txtable table "t"/, "@$what, with $default as the default");
	}
}
is($node->sql($files), $before, 'no file was swapped');
is($node->sql("SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass"), 0, 'and no trigger is left');

for my $default (qw(heap txtable))
{
	local $ENV{PGOPTIONS} = "-c default_table_access_method=$default";
	command_ok([ @repack, '--table', 'twin' ], "a heap table is repacked, with $default as the default");
	command_ok([ @repack, '--table', 'twin', '--only-indexes' ], 'and so are its indexes');
	is($node->differences('TABLE t', 'TABLE twin'), '', 'it keeps its rows');
}
$node->sql('SELECT change(4, 400)');
$node->is_sound('afterwards');

$node->has_clean_log;
done_testing();
