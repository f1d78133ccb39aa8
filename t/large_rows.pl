# Rows up to the stated limit survive a crash and maintenance; a larger one is refused.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $limit = 512 * 1024 * 1024;
my $length = $ENV{TXTABLE_LONG} ? $limit - 4 : 20 * 1024 * 1024;
my $node = Txtable::Node->create('main', conf => ['txtable.max_workers = 0']);
my $value = "repeat('ab' || md5('') || 'cd', $length / 36) || repeat('x', $length % 36)";

$node->sql(<<~"END");
	CREATE TABLE t (k int PRIMARY KEY, v text) USING txtable WITH (buckets = 1);
	INSERT INTO t VALUES (1, 'before'), (2, $value), (3, 'after');
	END
my $expected = $node->sql("SELECT md5('before'); SELECT md5($value); SELECT md5('after')");
my $contents = 'SELECT md5(v) FROM t ORDER BY k';

like($node->messages("INSERT INTO t VALUES (2, repeat(repeat('x', 1024), $limit / 1024))"),
	qr/54000.*"t".*HINT/s, 'a row past the limit is refused');
is($node->sql($contents), $expected, 'and changes nothing');

$node->crash;
$node->start;
is($node->sql($contents), $expected, 'after a crash');
$node->sql("INSERT INTO t VALUES (1, 'before'); SELECT txtable.compact('t')");
is($node->sql($contents), $expected, 'after compaction');
is($node->sql("SELECT * FROM txtable.verify('t')"), '', 'verify finds nothing');
done_testing();
