# UPDATE and DELETE do not read the large values that they leave alone: they work even if those are damaged.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'txtable.max_workers = 0', 'autovacuum = off' ]);
$node->sql(
	q{
	CREATE TABLE t (k int PRIMARY KEY, n int CHECK (n >= 0), doc text NOT NULL) USING txtable WITH (buckets = 1);
	INSERT INTO t SELECT k, 0, string_agg(md5(k || '-' || i), '')
	FROM generate_series(1, 4) k, generate_series(1, 1000) i GROUP BY k});
$node->sql("SELECT txtable.compact('t')");

my $path = $node->data_dir . '/' . $node->sql("SELECT path FROM txtable.files('t') WHERE current");
my $contents = slurp_file($path);
vec($contents, 4 * length $contents, 1) ^= 1;
unlink $path;
append_to_file($path, $contents);

for my $statement (
	'UPDATE t SET n = n + 1 WHERE k = 1',
	'UPDATE t SET n = n + 1 WHERE k = 1 RETURNING n',
	'UPDATE t SET n = n + 1',
	'UPDATE t SET n = n + 1 WHERE k < 4',
	'MERGE INTO t USING (VALUES (2)) s (k) ON t.k = s.k WHEN MATCHED THEN UPDATE SET n = n + 10',
	'DO $$ BEGIN FOR i IN 1 .. 80 LOOP UPDATE t SET n = n + 1 WHERE k = 3; END LOOP; END $$',
	'DELETE FROM t WHERE k = 4')
{
	is($node->messages($statement), '', $statement);
}
is($node->sql('SELECT array_agg(n ORDER BY k) FROM t'), '{4,12,82}', 'the updates took effect');

like($node->messages($_), qr/XX001/, "$_ does read it")
  for ('UPDATE t SET n = 0 WHERE k = 1 RETURNING doc', 'UPDATE t SET k = 9 WHERE k = 1');
$node->has_clean_log;
done_testing();
