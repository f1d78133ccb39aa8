# Large footers are read once for all processes, and answers hold while they push each other out.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ 'txtable.chunk_cache = 128kB', 'txtable.max_workers = 0', 'autovacuum = off' ]);

# 10 row groups of 61 columns make a footer of about 26 kB, so four fit.
my @tables = map { "t$_" } 1 .. 8;
for my $i (1 .. @tables)
{
	my $columns = join ', ', map { "k + $_ * $i AS c$_" } 1 .. 60;
	$node->sql(<<~"END");
		CREATE TABLE t$i USING txtable WITH (buckets = 1) AS SELECT k, $columns FROM generate_series(1, 20000) k;
		SELECT txtable.compact('t$i');
		END
}
my $all = 'SELECT ' . join ' AND ', map { "(SELECT bool_and(c60 = k + 60 * $_) FROM t$_)" } 1 .. @tables;

sub flip_byte_of_footer
{
	my ($table) = @_;
	my $path = $node->data_dir . '/' . $node->sql("SELECT path FROM txtable.files('$table') WHERE current");
	open my $file, '+<:raw', $path or die "$path: $!";
	seek $file, -1000, 2;
	read $file, my $byte, 1;
	seek $file, -1000, 2;
	print {$file} $byte ^ "\x01";
	close $file or die "$path: $!";
	return;
}

$node->restart;
is($node->sql('SELECT count(*) FROM t1'), 20000, 'one session reads a footer');
flip_byte_of_footer('t1');
is($node->sql('SELECT max(c1 - k) FROM t1'), 1, 'the next does not');
like($node->sql("SELECT problem FROM txtable.verify('t1')"), qr/footer has a wrong checksum/, 'verify does');
flip_byte_of_footer('t1');

# A cursor keeps its footer while others come and go.
my $reader = $node->background_psql('postgres');
$reader->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT c60 - k FROM t2; MOVE 10 IN c');
is($node->sql($all), 't', 'more footers than fit are open at once');
$node->pgbench(
	'--no-vacuum --client=3 --transactions=100',
	0, [qr/processed: 300/], [qr/^$/],
	'sessions evict for each other',
	{ map { ("read_t$_" => "SELECT 1 / (c60 = k + 60 * $_)::int FROM t$_ WHERE k = 15000") } 1 .. @tables });
is($reader->query_safe('MOVE 19000 IN c; FETCH c'), 120, 'the cursor reads on');
$reader->quit;

# No pin is left behind, so each footer finds room in the end.
$node->sql("SELECT count(*) FROM $_") for (reverse(@tables), 't3', 't3');
flip_byte_of_footer('t3');
is($node->sql('SELECT max(c1 - k) FROM t3'), 3, 'a footer takes the place of others');

$node->configure('txtable.chunk_cache = 0');
$node->restart;
like($node->messages('SELECT count(*) FROM t3'), qr/XX001.*footer has a wrong checksum/, 'without the cache it is read');
flip_byte_of_footer('t3');
is($node->sql($all), 't', 'and answers are the same');

done_testing();
