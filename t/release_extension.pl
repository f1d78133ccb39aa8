# The SQL objects of release 1.0 work with this library, and ALTER EXTENSION updates them in place.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Txtable::ReleaseNode;

my $node = Txtable::ReleaseNode->create('node');
my ($newest) = slurp_file('txtable.control') =~ /^default_version = '(.*)'/m;

# A user's view on each of the extension's views, and on each function that SQL can call.
$node->create_twins;
$node->sql(<<~'END');
	SELECT txtable.create_tag('t', 'tag', 1);
	CREATE TABLE uses USING heap AS
	SELECT proname || '_' || pronargs AS name, provolatile = 's' AS stable, proname::text AS object,
	       format(CASE WHEN proretset THEN 'SELECT * FROM %s' ELSE 'SELECT %s::text' END,
	              format('txtable.%s(%s)', proname, (
	                SELECT string_agg(CASE type::regtype::text
	                  WHEN 'regclass' THEN '''t''' WHEN 'anyelement' THEN 'NULL::t' WHEN 'text' THEN '''tag'''
	                  WHEN 'bigint' THEN (place - 1)::text ELSE format('''%s-01-01''', place * 1000) END,
	                  ', ' ORDER BY place)
	                FROM unnest(proargtypes) WITH ORDINALITY a (type, place)))) AS query
	FROM pg_proc
	WHERE pronamespace = 'txtable'::regnamespace AND 'internal'::regtype <> ALL (proargtypes)
	UNION ALL
	SELECT relname, false, relname, 'TABLE ' || oid::regclass FROM pg_class
	WHERE relnamespace = 'txtable'::regnamespace;
	END

sub create_views
{
	my ($schema) = @_;
	$node->sql(<<~"END");
		CREATE SCHEMA $schema;
		SELECT format('CREATE VIEW $schema.%I AS %s', name, query) FROM uses \\gexec
		END
	return $node->sql(<<~"END");
		SELECT relname, attname, atttypid::regtype FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relnamespace = '$schema'::regnamespace ORDER BY relname, attnum
		END
}

sub stable_answers
{
	return $node->sql(<<~'END');
		SELECT format('SELECT %L, count(*), sum(hashtext(v::text)) FROM released.%1$I v', name)
		FROM uses WHERE stable ORDER BY name \gexec
		END
}

# The rest change things, or report on files, so it is enough that they run.
sub volatile_messages
{
	return $node->messages(<<~'END');
		BEGIN;
		TABLE released.drop_tag_2; TABLE released.create_tag_2;
		SELECT txtable.drop_tag('t', 'tag'); TABLE released.create_tag_3;
		ROLLBACK;
		BEGIN;
		SELECT format('SELECT count(v::text) FROM released.%I v', name)
		FROM uses WHERE NOT stable AND object NOT LIKE '%\_tag' ORDER BY object = 'restore', name \gexec
		ROLLBACK;
		END
}

sub objects
{
	my ($database) = @_;
	return $node->sql(<<~'END', $database);
		SELECT pg_describe_object(classid, objid, 0), pg_get_functiondef(p.oid), p.proacl,
		       pg_get_viewdef(c.oid), c.relacl, c.reloptions, n.nspacl, description
		FROM pg_depend
		  LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
		  LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
		  LEFT JOIN pg_namespace n ON (classid, objid) = (n.tableoid, n.oid)
		  LEFT JOIN pg_description ON (classid, objid) = (classoid, objoid)
		WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'txtable')
		ORDER BY 1
		END
}

my $columns = create_views('released');
my $answers = stable_answers();
my $objects = objects();
like($answers, qr/^changes_3\|[1-9]/m, 'the views on 1.0 have rows');

$node->stop;
$node->install_this_code;
$node->start;
is(stable_answers(), $answers, 'before the update, the views answer as they did');
is(volatile_messages(), '', 'and every other function runs');

is($node->messages('ALTER EXTENSION txtable UPDATE'), '', 'the update works under the views');
is($node->extension_version, $newest, 'and reaches the newest version');
is(stable_answers(), $answers, 'after the update, the views answer as they did');
is(volatile_messages(), '', 'and every other function runs');
is(create_views('updated'), $columns, 'the same calls still resolve, and give the same columns');
$node->is_sound('updated');

$node->sql('CREATE DATABASE fresh');
$node->sql("CREATE EXTENSION txtable VERSION '1.0'", 'fresh');
is(objects('fresh'), $objects, 'the script of 1.0 makes what it made');
$node->sql('DROP EXTENSION txtable; CREATE EXTENSION txtable', 'fresh');
is(objects('fresh'), objects(), 'an updated extension has the objects of a fresh one');
$node->has_clean_log;
done_testing();
