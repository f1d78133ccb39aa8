# Django migrates, writes, queries and introspects txtable tables as it does heap tables.
use strict;
use warnings;

use File::Basename;
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $python = '/usr/bin/python3';
plan skip_all => 'python3-django and python3-psycopg2 are not installed'
  if system_log($python, '-c', 'import django, psycopg2') != 0;

my $node = Txtable::Node->create('main', conf => ['txtable.default_merge_engine = strict']);
local $ENV{PGHOST} = $node->host;
local $ENV{PGPORT} = $node->port;

my %seen;
for my $method (qw(heap txtable))
{
	$node->sql("CREATE DATABASE $method");
	$node->sql("CREATE EXTENSION txtable; "
		  . "ALTER DATABASE $method SET default_table_access_method = $method", $method);
	($seen{$method}, my $errors) =
	  run_command([ $python, '-B', dirname(__FILE__) . '/../test/orm/shop.py', $method ]);
	is($errors, '', "the application runs on $method");
}

like($seen{txtable}, qr/taken.*last id 500.*duplicate.*orphan.*class ShopSale/s, 'it ran to the end');
is($seen{txtable}, $seen{heap}, 'and saw the same');
is($node->sql('SELECT tablename FROM txtable.tables ORDER BY 1', 'txtable'),
	$node->sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1", 'heap'),
	"all tables are txtable tables, the framework's too");
is($node->sql('SELECT v.* FROM txtable.tables t, txtable.verify(t.relid) v', 'txtable'), '', 'and sound');

$node->has_clean_log;
done_testing();
