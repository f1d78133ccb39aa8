# Under racing writers, maintenance, DDL and crashes, a txtable subscriber, a heap subscriber of
# that one, and a mirror fed by a stream all end equal to the tables.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node qw(maintenance_of);

my @conf = ('logical_decoding_work_mem = 64kB', 'default_table_access_method = txtable', 'deadlock_timeout = 20ms');
my ($source, $relay) = map { Txtable::Node->create($_, allows_streaming => 'logical', conf => \@conf) } qw(source relay);
my $sink = Txtable::Node->create_stock('sink');
my %options = (
	plain => 'buckets = 2',
	sums => "merge_engine = aggregation, aggregates = 'a=sum', retention = '0'",
	newest => 'merge_engine = versioned, version_column = a');
my @tables = (sort(keys %options), 'keyless');

for my $node ($source, $relay, $sink)
{
	$node->sql("CREATE TABLE $_ (k int PRIMARY KEY, a bigint NOT NULL DEFAULT 0, b text)"
		  . ($node == $source ? " WITH ($options{$_})" : ''))
	  for keys %options;
	$node->sql('CREATE TABLE keyless (k int, a bigint, b text); ALTER TABLE keyless REPLICA IDENTITY FULL');
}
$source->sql('CREATE INDEX ON plain (a); ALTER TABLE sums REPLICA IDENTITY FULL');

# Each old row must be the one that the mirror has.
$source->sql(<<~'END');
	CREATE SCHEMA fed;
	CREATE TABLE fed.mirror (LIKE sums INCLUDING INDEXES) WITH (changelog = off, merge_engine = strict);
	CREATE PROCEDURE fed.feed(most bigint) LANGUAGE plpgsql AS $$
	DECLARE
		change record;
	BEGIN
		FOR change IN SELECT * FROM txtable.read_stream(NULL::sums, 'feed', most) LOOP
			DELETE FROM fed.mirror m WHERE k = (change.old_row).k AND m::text = change.old_row::text;
			ASSERT FOUND = (change.operation <> 'insert');
			INSERT INTO fed.mirror SELECT (change.new_row).* WHERE change.operation <> 'delete';
		END LOOP;
	END $$;
	END

my $random = "\\set k random(1, 60)\n\\set to random(1, 600)\n\\set a random(1, 1000000)\n";
my %scripts = (
	'keyless@3' => $random . <<~'END',
		INSERT INTO keyless VALUES (:k, :a, 'new');
		UPDATE keyless SET b = 'seen' WHERE k = :to;
		DELETE FROM keyless WHERE k = :k % 7;
		END
	'feed@3' => $random . 'CALL fed.feed(:to);',
	'feed_undone@1' => "BEGIN;\nCALL fed.feed(5);\nROLLBACK;",
	'ddl@1' => <<~'END');
		\set buckets random(1, 3)
		BEGIN;
		LOCK plain;
		INSERT INTO plain (k, b) VALUES (1, 'before');
		ALTER TABLE plain SET (buckets = :buckets);
		INSERT INTO plain (k, a) VALUES (1, :buckets);
		COMMIT;
		END
for my $table (keys %options)
{
	$scripts{"${table}_blind\@6"} = $random . "INSERT INTO $table VALUES (:k, :a, 'whole');";
	$scripts{"${table}_partial\@6"} = $random . "INSERT INTO $table (k, a) VALUES (:k, :a), (61 - :k, :a);";
	$scripts{"${table}_batch\@1"} = $random . <<~"END";
		BEGIN;
		SET LOCAL txtable.write_buffer = '64kB';
		INSERT INTO $table SELECT n * 7 % 600, :a, md5(n::text) FROM generate_series(1, :to) n;
		COMMIT;
		END
	$scripts{"${table}_locked\@4"} = $random . <<~"END";
		BEGIN;
		INSERT INTO $table (k, a) VALUES (:k, :a);
		SAVEPOINT undone;
		DELETE FROM $table WHERE k = :k;
		ROLLBACK TO undone;
		UPDATE $table SET b = left(b || :a, 40) WHERE k = :k;
		DELETE FROM $table WHERE k = :to;
		INSERT INTO $table VALUES (:to, :a, 'conflict') ON CONFLICT (k) DO UPDATE SET a = $table.a + 1;
		COMMIT;
		END
	$scripts{"${table}_maintenance\@1"} = maintenance_of($table);
}

sub are_copied
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$source->wait_for_catchup('first');
	$relay->wait_for_catchup('second');
	for my $table (@tables)
	{
		my @rows = map { [ split /\n/, $_->sql("SELECT * FROM $table ORDER BY k, a, b") ] } $source, $relay, $sink;
		ok(@{ $rows[0] } > 0, "$name: $table has rows");
		is_deeply([ @rows[ 1, 2 ] ], [ @rows[ 0, 0 ] ], "$name: both copies of $table are equal to it");
	}
	return;
}

# The publications come, and the first copies are made, while a writer never stops.
my $writer = $source->spawn(<<~'END');
	DO $$ BEGIN
		FOR n IN 1 .. 1000000 LOOP
			INSERT INTO plain VALUES (n % 5000, n);
			INSERT INTO sums VALUES (n % 50, 1);
			PERFORM pg_sleep(0.002);
			COMMIT;
		END LOOP;
	END $$
	END
$source->wait_until('SELECT count(*) > 5 FROM sums');
$source->sql("SELECT txtable.create_stream('sums', 'feed', true)");
$_->sql('CREATE PUBLICATION everything FOR ALL TABLES') for $source, $relay;
$relay->subscribe('first', $source, 'everything', 'streaming');
$sink->subscribe('second', $relay, 'everything');
$source->end_jobs($writer);

for my $victim ($source, $relay, $sink)
{
	$source->run_clients('before_' . $victim->name, '--transactions=60', %scripts);
	$victim->crash;
	$victim->start;
}
$source->run_clients('last', '--transactions=40', %scripts);
are_copied('at the end');
$source->sql('CALL fed.feed(NULL)');
is($source->differences('TABLE fed.mirror', 'TABLE sums'), '', 'so is the mirror');

# A subscriber only logs an UPDATE or DELETE of a row that it lacks, and from 18 on names a conflict.
unlike(slurp_file($_->logfile), qr/duplicate key|conflict detected/, $_->name . ' met no conflict') for $relay, $sink;
$_->has_clean_log for $source, $relay, $sink;
done_testing();
