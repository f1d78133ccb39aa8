# The postgres_fdw recipe of docs/scale-out.md: hash partitions on two txtable servers.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my @shards = map { Txtable::Node->create("shard$_") } 0, 1;
my $front = Txtable::Node->create('front', conf => ['enable_partitionwise_aggregate = on']);

$front->sql(<<~'END');
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE orders (id bigint NOT NULL, status text, qty int) PARTITION BY HASH (id);
	CREATE TABLE twin (id bigint PRIMARY KEY, status text, qty int);
	END
for my $n (0, 1)
{
	my ($host, $port) = ($shards[$n]->host, $shards[$n]->port);
	$shards[$n]->sql('CREATE TABLE orders (id bigint PRIMARY KEY, status text, qty int) USING txtable');
	$front->sql(<<~"END");
		CREATE SERVER shard$n FOREIGN DATA WRAPPER postgres_fdw
		  OPTIONS (host '$host', port '$port', dbname 'postgres', batch_size '1000');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard$n;
		CREATE FOREIGN TABLE orders$n PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER $n)
		  SERVER shard$n OPTIONS (table_name 'orders');
		END
}

sub agree
{
	my ($query, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($front->differences($query, $query =~ s/orders/twin/gr), '', $name);
}

for my $round (1 .. 3)
{
	my $rows = "SELECT n * $round, 'round $round', n % 10 FROM generate_series(1, 2000) n";
	$front->sql(<<~"END");
		INSERT INTO orders $rows;
		INSERT INTO twin $rows
		  ON CONFLICT (id) DO UPDATE SET status = EXCLUDED.status, qty = EXCLUDED.qty;
		END
}
agree('TABLE orders', 'plain INSERT routes whole-row upserts');
cmp_ok($_->sql('SELECT count(*) FROM orders'), '>', 1500, $_->name . ' has its share') for @shards;

# The second is not sent as one statement: it fetches rows, and then changes each by its ctid.
for my $change ('UPDATE orders SET qty = qty + 100 WHERE id % 7 = 0',
	"UPDATE orders SET status = 'local' WHERE id < 50 AND random() < 2",
	'DELETE FROM orders WHERE id % 11 = 0')
{
	$front->sql("$change; " . $change =~ s/orders/twin/r);
	agree('TABLE orders', $change);
}

my $grouped = 'SELECT id, count(*), sum(qty) FROM orders GROUP BY id';
my $summed = 'SELECT status, sum(n), sum(qty) FROM ('
  . join(' UNION ALL ',
	map { "SELECT status, count(*) AS n, sum(qty) AS qty FROM orders$_ GROUP BY status" } 0, 1)
  . ') shards GROUP BY status';
for my $query ($grouped, $summed)
{
	my @pushed = $front->sql("EXPLAIN (VERBOSE) $query") =~ /Remote SQL: .*sum\(qty\).*GROUP BY/g;
	is(scalar @pushed, 2, "both shards aggregate: $query");
}
agree($grouped, 'an aggregate by the partition key');
is($front->differences($summed, 'SELECT status, count(*), sum(qty) FROM twin GROUP BY status'),
	'', "a sum of the shards' aggregates");

# The third is sent in two full batches and a short one.
for my $insert (
	'(id, qty) VALUES (1, 5)',
	"(status, id) VALUES ('two', 2), (NULL, 3), (DEFAULT, 4), ('new', -1)",
	'(qty, id) SELECT -n, n FROM generate_series(10, 5000) n',
	'VALUES (5, NULL, NULL)')
{
	my @named = $insert =~ /^\((.*?)\)/ ? split /, /, $1 : qw(status qty);
	$front->sql("INSERT INTO orders $insert; INSERT INTO twin $insert ON CONFLICT (id) DO UPDATE SET "
		  . join(', ', map { "$_ = EXCLUDED.$_" } @named));
	agree('TABLE orders', "INSERT $insert sets just what it names");
}
for my $columns ('id, qty', 'status, id', 'id, status, qty')
{
	my @named = split /, /, $columns;
	my $lines = join '', map { my $n = $_; join(',', map { $_ eq 'id' ? $n : $n + @named } @named) . "\n" } 4000 .. 7000;
	my $copy = "($columns) FROM STDIN (FORMAT csv);\n$lines\\.\n";

	$front->sql("COPY orders $copy CREATE TEMP TABLE staged (LIKE twin); COPY staged $copy"
		  . 'INSERT INTO twin TABLE staged ON CONFLICT (id) DO UPDATE SET '
		  . join(', ', map { "$_ = EXCLUDED.$_" } @named));
	agree('TABLE orders', "COPY ($columns) sets just what it names");
}
is($front->sql('WITH new AS (INSERT INTO orders (id, qty) VALUES (2, 7) RETURNING *) TABLE new'),
	'2|two|7', 'RETURNING gives the merged row');

# Foreign tables of their own, whose columns are named and ordered otherwise than the remote ones.
$shards[0]->sql(<<~'END');
	CREATE TABLE notes (id int PRIMARY KEY, a text, b text DEFAULT 'remote', c text) USING txtable;
	CREATE TABLE plain (LIKE notes INCLUDING ALL) USING heap;
	END
$front->sql(<<~"END") for qw(notes plain);
	CREATE FOREIGN TABLE $_ (gone int, third text OPTIONS (column_name 'c') DEFAULT 'local', b text, a text, id int)
	  SERVER shard0;
	ALTER FOREIGN TABLE $_ DROP gone;
	INSERT INTO $_ (id, a) VALUES (1, 'a');
	END
is($shards[0]->sql("TABLE $_"), '1|a||local', "a new row of $_ has the foreign table's defaults") for qw(notes plain);
$front->sql(<<~'END');
	UPDATE notes SET b = 'b', third = 'c';
	PREPARE change AS INSERT INTO notes (id, a) VALUES (1, $1);
	SELECT format('EXECUTE change(%s)', n) FROM generate_series(1, 8) n \gexec
	END
is($shards[0]->sql('TABLE notes'), '1|8|b|c', 'a live row keeps its columns, whatever their defaults');
$front->sql("COPY notes (b, id) FROM STDIN (FORMAT csv);\ncopied,1\nnew,3\n\\.\n");
is($shards[0]->sql('TABLE notes ORDER BY id'), "1|8|copied|c\n3||new|local", 'so it does under COPY');

# A partition whose columns lie otherwise than its parent's, and a row that an UPDATE moves into it.
$front->sql(<<~'END');
	CREATE TABLE all_notes (id int, a text, b text, third text) PARTITION BY RANGE (id);
	CREATE TABLE local_notes PARTITION OF all_notes FOR VALUES FROM (100) TO (200);
	ALTER TABLE all_notes ATTACH PARTITION notes FOR VALUES FROM (0) TO (100);
	INSERT INTO all_notes (id, a) VALUES (3, 'routed'), (104, 'moved');
	COPY all_notes (id, third) FROM STDIN (FORMAT csv);
	1,routed
	\.
	UPDATE all_notes SET id = 4 WHERE id = 104;
	END
is($shards[0]->sql('TABLE notes ORDER BY id'), "1|8|copied|routed\n3|routed|new|local\n4|moved||", 'rows that are routed');
like($front->messages("INSERT INTO plain (id, a) VALUES (1, 'again')"), qr/23505/, 'a heap table still refuses a duplicate');

# Anyone can write the comment that postgres_fdw is given to send.
$shards[0]->sql('CREATE ROLE clerk; GRANT INSERT (id, a), UPDATE ON notes TO clerk');
for my $note ('3 ', '3 x ', '99999999999999999999 ', '')
{
	my (undef, undef, $stderr) = $shards[0]->psql('postgres', '', extra_params =>
		  [ -c => 'SET ROLE clerk', -c => "/* txtable unnamed: $note*/ INSERT INTO notes VALUES (2, 'a', 'b')" ]);
	like($stderr, qr/permission denied/, "the note \"$note\" gives no privilege");
}

$_->has_clean_log for @shards;
done_testing();
