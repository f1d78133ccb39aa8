# Release 1.0 kept equal keys apart if their type hashes them differently.  No rewrite drops one.
use strict;
use warnings;

use Test::More;
use Txtable::ReleaseNode;

my $node = Txtable::ReleaseNode->create('main', conf => ['txtable.max_workers = 0']);

$node->sql(<<~'END');
	CREATE FUNCTION abs_order(int, int) RETURNS int IMMUTABLE LANGUAGE sql RETURN btint4cmp(abs($1), abs($2));
	CREATE OPERATOR CLASS abs_ops FOR TYPE int USING btree AS FUNCTION 1 abs_order(int, int);
	CREATE TYPE absrange AS RANGE (subtype = int, subtype_opclass = abs_ops);
	CREATE TABLE t (k absrange PRIMARY KEY, n int) USING txtable;
	INSERT INTO t SELECT absrange(i, 99), i FROM generate_series(1, 20) i;
	INSERT INTO t SELECT absrange(i, 99), i FROM generate_series(-20, -1) i;
	SELECT txtable.compact('t');
	CREATE TABLE mirror (k absrange PRIMARY KEY, v int, gone bool) USING txtable
	  WITH (merge_engine = versioned, version_column = v);
	END

my $numbers = 'SELECT array_agg(n ORDER BY n) FROM t';
my $before = $node->sql($numbers);
cmp_ok($node->sql('SELECT count(*) FROM t'), '>', 20, '1.0 stored some keys twice');

$node->install_this_code;
$node->restart;
is($node->sql($numbers), $before, 'all its rows are read');
is($node->sql("ALTER TABLE t SET (retention = '1 day'); VACUUM FULL t; $numbers"), $before, 'and copied');

for my $change ('SET (buckets = 2)', 'ALTER n TYPE bigint', 'ALTER n TYPE int USING n + 0')
{
	my (undef, undef, $error) = $node->psql('postgres', "\\set VERBOSITY sqlstate\nALTER TABLE t $change");

	like($error, qr/ERROR:  23505/, "$change is refused");
	is($node->sql($numbers), $before, 'and loses nothing');
}

$node->sql(<<~'END');
	DELETE FROM t WHERE n > 0 AND -n IN (SELECT n FROM t);
	ALTER TABLE t SET (buckets = 2);
	INSERT INTO t SELECT absrange(i, 99), i FROM generate_series(1, 20) i;
	END
is($node->sql($numbers), '{' . join(',', 1 .. 20) . '}', 'once it is mended, equal keys are one row');

$node->sql(<<~'END');
	ALTER EXTENSION txtable UPDATE;
	ALTER TABLE mirror SET (delete_column = gone);
	INSERT INTO mirror VALUES ('[1,2]', 1, true);
	END
my (undef, undef, $warning) = $node->psql('postgres', 'ALTER TABLE mirror SET (buckets = 2)');
like($warning, qr/forgets its remembered deletes, since its keys get another hash/, 'mending says what it forgets');

# With this operator, the catalog no longer says that the hash is false.
$node->sql("SELECT txtable.compact('t'); ALTER OPERATOR FAMILY abs_ops USING btree ADD OPERATOR 3 = (int, int)");
is($node->sql('SELECT sum((SELECT n FROM t WHERE k = absrange(-i, 99))) FROM generate_series(1, 20) i'),
	210, 'the table keeps its hash');
is($node->sql("SELECT * FROM txtable.verify('t')"), '', 'verify finds nothing');
done_testing();
