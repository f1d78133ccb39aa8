# Runs the shell commands of docs/migrating.md, section by section, and checks what they leave.  t/manual.pl runs its SQL.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my %commands;
for my $section (split /^## /m, slurp_file('docs/migrating.md'))
{
	my ($title) = $section =~ /\A(.*)/;
	my @blocks = $section =~ /^```sh\n(.*?)^```/msg;
	$commands{$title} = \@blocks if @blocks;
}

my $ours = Txtable::Node->create('ours', allows_streaming => 'logical');
my $stock = Txtable::Node->create_stock('stock');
$stock->configure('wal_level = logical', 'max_wal_senders = 5');
$stock->restart;

sub database
{
	my ($node, $name) = @_;
	$node->sql("CREATE DATABASE $name");
	return $node->connstr($name) =~ s/'//gr;
}

# Runs the section's next block, and returns what it wrote to stderr.
sub follow
{
	my ($title, %environment) = @_;
	my $block = shift @{ $commands{$title} };
	my ($output, $errors);
	local @ENV{ keys %environment } = values %environment;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	ok(IPC::Run::run([ 'bash', '-euo', 'pipefail', '-c', "cd '@{[ $ours->basedir ]}'\n$block" ],
			'<', \undef, '>', \$output, '2>', \$errors, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default)),
		"$title: the commands succeed") or diag($errors);
	return $errors;
}

my $old = database($stock, 'shop');
$stock->sql(<<~'END', 'shop');
	CREATE TABLE customers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email text UNIQUE);
	CREATE TABLE orders (id serial PRIMARY KEY, customer int REFERENCES customers, note text) WITH (fillfactor = 90);
	CREATE INDEX ON orders (customer);
	CREATE TABLE visits (day int, page text, PRIMARY KEY (day, page)) PARTITION BY LIST (day);
	CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);
	CREATE TABLE visits_2 PARTITION OF visits FOR VALUES IN (2);
	INSERT INTO customers (email) SELECT md5(n::text) FROM generate_series(1, 100) n;
	INSERT INTO orders (customer, note) SELECT 1 + n % 100, md5(n::text) FROM generate_series(1, 2000) n;
	INSERT INTO visits SELECT 1 + n % 2, n FROM generate_series(1, 100) n;
	CREATE MATERIALIZED VIEW counts AS SELECT customer, count(*) FROM orders GROUP BY 1;
	END

my $contents = <<~'END';
	TABLE customers ORDER BY 1;
	TABLE orders ORDER BY 1;
	TABLE visits ORDER BY 1, 2;
	TABLE counts ORDER BY 1;
	SELECT last_value, is_called FROM customers_id_seq UNION ALL SELECT last_value, is_called FROM orders_id_seq;
	SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace ORDER BY 1;
	SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1;
	END
my $methods = <<~'END';
	SELECT amname, count(*) FROM pg_class JOIN pg_am a ON a.oid = relam
	WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'm') GROUP BY 1 ORDER BY 1
	END
my $options = "SELECT relname, ARRAY(SELECT unnest(reloptions) ORDER BY 1) FROM pg_class WHERE relname ~ '^visits(_.)?\$' ORDER BY 1";
my $original = $stock->sql($contents, 'shop');

my $restored = database($ours, 'restored');
is(follow('Restore a dump into txtable', OLD => $old, NEW => $restored), '', 'in silence');
ok($ours->sql($contents, 'restored') eq $original, 'with all rows, keys and sequences');
is($ours->sql($methods, 'restored'), 'txtable|5', 'in txtable tables');
like($ours->messages('INSERT INTO orders VALUES (1)', 'restored'), qr/23505/, 'that are strict');

my $subscriber = database($ours, 'subscriber');
follow('Move with a subscription', OLD => $old, NEW => $subscriber);
$stock->sql(<<~'END', 'shop');
	INSERT INTO orders (customer) VALUES (1), (2);
	UPDATE orders SET note = 'changed' WHERE id % 7 = 0;
	DELETE FROM orders WHERE id % 11 = 0;
	REFRESH MATERIALIZED VIEW counts;
	ALTER TABLE customers ALTER id RESTART WITH 500;
	END
like($ours->sql("SELECT finding FROM txtable.check_conversion('orders')", 'subscriber'),
	qr/will next give 1, but/, 'before the switch, the sequence lags');
follow('Move with a subscription', OLD => $old, NEW => $subscriber);
ok($ours->sql("REFRESH MATERIALIZED VIEW counts; $contents", 'subscriber') eq $stock->sql($contents, 'shop'), 'after it, all is there');
is($ours->sql($methods, 'subscriber'), "heap|4\ntxtable|1", 'and the chosen table is txtable');

# A restore attaches partitions while they are empty, and none may be adopted then.
$ours->sql(<<~'END', 'restored');
	ALTER TABLE visits SET ACCESS METHOD txtable, SET (adopt_partitions = on, buckets = 2);
	ALTER TABLE visits_1 SET (buckets = 3, retention = '2 days');
	ALTER TABLE visits_2 SET ACCESS METHOD heap;
	END
my $copy = database($ours, 'copy');
command_ok([ 'bash', '-o', 'pipefail', '-c', 'pg_dump "$0" | psql -Xq -v ON_ERROR_STOP=1 "$1"', $restored, $copy ], 'a plain dump');
is($ours->sql("$methods; $options", 'copy'), $ours->sql("$methods; $options", 'restored'), "keeps each partition's method and options");

my $warnings = follow('Restore a dump as heap', OLD => $restored, NEW => database($ours, 'heaped'));
like($warnings, qr/WARNING:  ignoring option "merge_engine", since "orders" is not a txtable table\nHINT: .*USING txtable/, 'with warnings');
ok($ours->sql($contents, 'heaped') eq $original, 'and all rows, keys and sequences');
is($ours->sql($methods, 'heaped'), 'heap|5', 'in heap tables');
is($ours->sql("SELECT reloptions FROM pg_class WHERE relname = 'orders'", 'heaped'), '{fillfactor=90}', "that keep PostgreSQL's parameters");

# A dump of some tables has no CREATE EXTENSION.
my $bare = database($ours, 'bare');
command_like([ 'bash', '-o', 'pipefail', '-c', 'pg_dump --no-table-access-method -t "visits*" "$0" | psql -Xq -v ON_ERROR_STOP=1 "$1" 2>&1', $restored, $bare ],
	qr/"visits" is not a txtable table\nHINT: .*CREATE EXTENSION txtable/, 'in a database without the extension');
is($ours->sql("$options; SELECT count(*) FROM visits", 'bare'), "visits|{}\nvisits_1|{}\nvisits_2|{}\n100", 'the parent loses its options too');
like($ours->messages('CREATE TABLE t (k int) USING txtable WITH (buckets = 2)', 'bare'),
	qr/\A[^\n]*ERROR:  42704: access method "txtable" does not exist/, 'and USING txtable is still an error');

follow('Leave for a server without txtable', OLD => $restored, SCRATCH => database($ours, 'scratch'), NEW => database($stock, 'returned'));
ok($stock->sql($contents, 'returned') eq $original, 'with all rows, keys and sequences');

# Findings that need a server of one's own.
my $findings = "SELECT object, finding, advice FROM txtable.check_conversion('checked')";
$ours->sql('CREATE TABLE checked (k int PRIMARY KEY); ALTER SYSTEM SET txtable.default_merge_engine = strict');
$ours->sql("SELECT 'ALTER SYSTEM SET output_plugin_libraries = test_decoding' FROM pg_settings WHERE name = 'output_plugin_libraries' \\gexec");
$ours->restart;
like($ours->sql("SELECT FROM pg_create_logical_replication_slot('audit', 'test_decoding', true); $findings"),
	qr/^replication slot audit\|logical decoding will no longer see.*changelog = on/m, 'a plugin that uses no publication');
is($ours->sql("SELECT FROM pg_create_logical_replication_slot('other', 'test_decoding', true) \\gset\n"
		  . "CREATE PUBLICATION covers FOR TABLE checked; $findings"),
	'', 'sees a table that one covers');
like($ours->sql(<<~"END"), qr/\A\|tablespace "elsewhere" will not hold the files/, 'a tablespace');
	SET allow_in_place_tablespaces = on;
	CREATE TABLESPACE elsewhere LOCATION '';
	BEGIN; ALTER TABLE checked SET TABLESPACE elsewhere; $findings; ROLLBACK
	END

SKIP:
{
	skip 'this server has no ICU', 1 if !$ours->sql("SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'");
	like($ours->sql(<<~'END'), qr/\Acolumn b .*ranges or ORDER BY.*\ncolumn c .*REINDEX cannot mend.*\z/, "keys that have a collation's order");
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE words (a text COLLATE "C", b text COLLATE "und-x-icu", c text COLLATE caseless, PRIMARY KEY (a, b, c));
		SELECT object, finding FROM txtable.check_conversion('words');
		END
}

# 100 GB of holes.
my $file = $ours->data_dir . '/' . $ours->sql("SELECT pg_relation_filepath('checked')");
for my $segment ($file, map { "$file.$_" } 1 .. 99)
{
	append_to_file($segment, '');
	truncate $segment, 1 << 30 or BAIL_OUT("could not extend $segment: $!");
}
like($ours->sql($findings), qr/large for the default.*SET \(buckets = 32\)/, 'a large table');
$ours->sql('DROP TABLE checked');

is(join(', ', grep { @{ $commands{$_} } } sort keys %commands), '', 'no command of the guide was left out');
$_->has_clean_log for $ours, $stock;
done_testing();
