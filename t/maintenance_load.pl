# Writers, readers of history, and maintenance by hand and by the workers, all at once.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create(
	'main',
	conf => [
		"txtable.naptime = '10ms'", "txtable.base_file_size = '16kB'",
		"txtable.write_buffer = '64kB'", "maintenance_work_mem = '1MB'",
		'txtable.max_workers = 3', 'synchronous_commit = off'
	]);

# The sum is the same in every version, whatever is merged or expired meanwhile.  Keys are text, and
# each transaction moves one unit and adds pairs that cancel out, past the last key or among the rest.
$node->sql(<<~'END');
	CREATE TABLE t (k text PRIMARY KEY, n bigint NOT NULL DEFAULT 0, pad text) USING txtable
		WITH (buckets = 2, retention = '0', merge_engine = aggregation, aggregates = 'n=sum');
	CREATE TABLE ledger (k text, n bigint) USING heap;
	CREATE SEQUENCE batches;
	CREATE FUNCTION post(prefix text, first int, count int) RETURNS void LANGUAGE sql AS $$
		WITH entries AS (
			INSERT INTO ledger SELECT prefix || lpad((first + g)::text, 8, '0'), 1 - g % 2 * 2
			FROM generate_series(1, 2 * count) g RETURNING *)
		INSERT INTO t SELECT k, n, md5(k) FROM entries ORDER BY k
	$$;
	CREATE FUNCTION expect_balance(total numeric) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN ASSERT total = 0, format('the sum is %s', total); END $$;
	SELECT post('a', 0, 5000);
	SELECT txtable.create_tag('t', 'start');
	END

my %scripts = (
	'small@20' => "\\set k random(0, 10000)\nSELECT post('a', :k, 1)",
	'large@3' => "\\set k random(0, 10000)\nSELECT post('a', :k, 400)",
	'append@2' => "SELECT post('b', nextval('batches')::int * 1000, 300)",
	'undone@2' => "BEGIN;\nINSERT INTO t SELECT 'c' || g, 1 FROM generate_series(1, 500) g;\nROLLBACK;",
	'read@3' => 'SELECT expect_balance(sum(n)) FROM t',
	'old@1' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT pg_sleep(0.1);\n"
	  . "SELECT expect_balance(sum(n)) FROM t;\nCOMMIT;",
	'tag@1' => 'SELECT expect_balance(sum(n) + count(*) - 10000) '
	  . "FROM txtable.version_as_of(NULL::t, txtable.tag_version('t', 'start'))",
	'verify@1' => "SELECT expect_balance(count(*)) FROM txtable.verify('t')",
	'watch@1' => 'SELECT FROM txtable.tables LEFT JOIN txtable.jobs USING (relid)',
	map { ("$_\@1" => "SELECT txtable.$_('t')") } qw(flush cluster compact expire));

$node->pgbench('--no-vacuum --client=4 --transactions=250 --random-seed=1',
	0, [qr{processed: 1000/1000}], [], 'every read is balanced', \%scripts);
is($node->differences('SELECT k, n FROM t', 'SELECT k, sum(n)::bigint FROM ledger GROUP BY k'),
	'', 'the table equals the ledger');

$node->sql("SELECT txtable.drop_tag('t', 'start')");
$node->wait_until("SELECT delta_files + history_bytes + garbage_bytes = 0 FROM txtable.tables");
is($node->differences('SELECT k, n FROM t', 'SELECT k, sum(n)::bigint FROM ledger GROUP BY k'),
	'', 'and still does, once the workers have left nothing but bases');
$node->has_no_orphans('at the end');
ok(!$node->log_contains(qr/ERROR|WARNING/), 'no worker met an error');
$node->has_clean_log;
done_testing();
