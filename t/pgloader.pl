# pgloader copies a database into txtable tables, and loses no key or constraint on the way.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

plan skip_all => 'pgloader is not installed' if system_log('pgloader', '--version') != 0;

my $node = Txtable::Node->create('main');
$node->sql(<<~'END');
	CREATE DATABASE source;
	ALTER DATABASE postgres SET default_table_access_method = txtable;
	END
$node->sql(<<~'END', 'source');
	CREATE TABLE users (id serial PRIMARY KEY, email text UNIQUE, name text);
	CREATE TABLE invoices (id int, line int, payer int REFERENCES users, total numeric, PRIMARY KEY (id, line));
	CREATE INDEX ON invoices (payer);
	INSERT INTO users (email, name) SELECT md5(n::text), 'user ' || n FROM generate_series(1, 500) n;
	INSERT INTO invoices SELECT n / 3, n % 3, 1 + n % 500, n / 4.0 FROM generate_series(1, 3000) n;
	END

my $server = sprintf 'postgresql://%s@unix:%s:%d', $node->sql('SELECT current_user'), $node->host, $node->port;
command_like([ 'pgloader', '--root-dir', $node->basedir . '/pgloader', "$server/source", "$server/postgres" ],
	qr/\A(?!.*ERROR).*Total import time/s, 'pgloader meets no error');

my $contents = <<~'END';
	TABLE users ORDER BY 1;
	TABLE invoices ORDER BY 1, 2;
	SELECT conrelid::regclass::text, contype, conkey FROM pg_constraint
	WHERE connamespace = 'public'::regnamespace AND contype IN ('p', 'f') ORDER BY 1, 2;
	END
ok($node->sql($contents) eq $node->sql($contents, 'source'), 'the rows and the keys are there');
is($node->sql('SELECT tablename, kind FROM txtable.indexes ORDER BY 1, 2'),
	"invoices|primary key\ninvoices|real\nusers|primary key\nusers|real", 'in txtable tables, with their indexes');
like($node->messages("INSERT INTO users VALUES (0, md5('1'))"), qr/23505/, 'a unique value stays unique');
is($node->sql('SELECT v.* FROM txtable.tables t, txtable.verify(t.relid) v'), '', 'all is sound');

$node->has_clean_log;
done_testing();
