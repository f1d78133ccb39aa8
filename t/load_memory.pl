# A load over many partitions stays within a few write buffers, also while it commits.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ 'txtable.enable_wait_points = on', 'txtable.max_workers = 0', "txtable.write_buffer = '2MB'" ]);
my $rows = 'SELECT k, repeat(md5(k::text), 20) FROM generate_series(1, 20000) k';

$node->sql('CREATE TABLE t (k int PRIMARY KEY, v text) PARTITION BY HASH (k)');
$node->sql(join '',
	map { "CREATE TABLE t$_ PARTITION OF t FOR VALUES WITH (MODULUS 200, REMAINDER $_) USING txtable WITH (buckets = 1);" }
	  0 .. 199);

my $holder = $node->hold("SELECT pg_advisory_lock(hashtext('commit_after_files'))");
my $loader = $node->spawn("INSERT INTO t $rows");

$node->wait_until("SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted");
$node->sql("SELECT pg_log_backend_memory_contexts(pid) FROM pg_locks WHERE NOT granted");
$node->wait_for_log(qr/Grand total/);

my ($total) = PostgreSQL::Test::Utils::slurp_file($node->logfile) =~ /Grand total: (\d+) bytes/;

cmp_ok($total, '<', 12_000_000, 'the commit does not hold all 13 MB of rows');
$node->end_jobs($holder);
$loader->{harness}->finish;
is($node->differences('TABLE t', $rows), '', 'every row is there');
done_testing();
