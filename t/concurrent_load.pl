# Many clients at once, through pgbench, while maintenance runs: transfers, a CDC sink, a mirror,
# and streams of events.
use strict;
use warnings;

use Test::More;
use Txtable::Node qw(maintenance_of);

my $rounds = $ENV{TXTABLE_LONG} ? 5000 : 250;
my $node = Txtable::Node->create('node', conf => ["deadlock_timeout = '50ms'"]);

# Money moves between accounts, and to and from a heap table; every reader finds it all.
$node->sql(<<~'END');
	CREATE TABLE accounts (k int PRIMARY KEY, balance int, note text) USING txtable
		WITH (buckets = 3, retention = '0');
	CREATE TABLE vault (balance int) USING heap;
	INSERT INTO accounts SELECT g, 100 FROM generate_series(1, 200) g;
	INSERT INTO vault VALUES (0);
	CREATE FUNCTION expect(got bigint, expected bigint) RETURNS void LANGUAGE plpgsql
		AS $$ BEGIN ASSERT got = expected, format('found %s, not %s', got, expected); END $$;
	END
my $pick = "\\set from random(1, 12)\n\\set to random(1, 12)\n\\set n random(1, 9)\n";
my $audit = 'SELECT expect(sum(balance) + (TABLE vault), 20000), expect(count(*), 200) FROM accounts;';
my $transfer = <<~'END';
	UPDATE accounts SET balance = balance - :n WHERE k = :from;
	UPDATE accounts SET balance = balance + :n WHERE k = :to;
	COMMIT;
	END
$node->run_clients(
	'transfers', "--protocol=prepared --transactions=$rounds",
	'committed@6' => "${pick}BEGIN;\n$transfer",
	'repeatable@2' => "${pick}BEGIN ISOLATION LEVEL REPEATABLE READ;\n$transfer",
	'serializable@2' => "${pick}BEGIN ISOLATION LEVEL SERIALIZABLE;\n$transfer",
	'locked@3' => $pick . <<~'END',
		BEGIN;
		SELECT balance FROM accounts WHERE k = :from FOR UPDATE \gset
		INSERT INTO accounts (k, balance) VALUES (:from, :balance::int - :n::int);
		UPDATE vault SET balance = balance + :n;
		COMMIT;
		END
	'conflict@2' => $pick . <<~'END',
		INSERT INTO accounts AS a VALUES (:from, 0 - :n::int), (:to::int + 12, :n)
			ON CONFLICT (k) DO UPDATE SET balance = a.balance + EXCLUDED.balance;
		END
	'blind@3' => $pick
	  . "INSERT INTO accounts (k, note) SELECT g, 'noted' FROM generate_series(:from::int, :n::int * 20) g;",
	'aborted@1' => "${pick}BEGIN;\nDELETE FROM accounts WHERE k = :from;\nROLLBACK;",
	'reader@4' => $audit,
	'long_reader@1' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\n$audit\n\\sleep 20 ms\n$audit\nCOMMIT;",
	'maintenance@1' => maintenance_of('accounts'));
is($node->messages($audit), '', 'the total is unchanged');

# Each client streams prepared upserts and deletes of its own keys, with repeats, to both twins.
$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable;
	CREATE TABLE twin (LIKE t INCLUDING ALL) USING heap;
	END
my $events = '';
for my $event (1 .. 100)
{
	my $statement =
	    $event % 5 == 0 ? 'DELETE FROM @ WHERE k = :k'
	  : $event % 5 == 1 ? 'INSERT INTO @ (k, b) VALUES (:k, :n) ON CONFLICT (k) DO UPDATE SET b = EXCLUDED.b'
	  :                   'INSERT INTO @ (k, a) VALUES (:k, :n) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a';
	$events .= "\\set k :client_id + 5 * random(1, 80)\n\\set n random(1, 1000000)\n";
	$events .= ($statement =~ s/@/$_/r) . ";\n" for qw(t twin);
}
$node->run_clients(
	'sink', '--protocol=prepared --transactions=' . $rounds / 10,
	'batch@9' => "\\startpipeline\nBEGIN;\n${events}COMMIT;\n\\endpipeline\n",
	'maintenance@1' => maintenance_of('t'));
$node->is_sound('after the sink');

# A heap mirror is kept from changes alone.  Each must start from the row that the mirror has.
$node->sql(<<~'END');
	CREATE TABLE mirror (LIKE t INCLUDING ALL) USING heap;
	CREATE TABLE feed USING heap AS SELECT 0::bigint AS last;
	CREATE PROCEDURE follow() LANGUAGE plpgsql AS $$
	DECLARE
		since bigint := (SELECT last FROM feed FOR UPDATE);
		latest bigint := txtable.latest_version('t');
		change record;
		had t;
	BEGIN
		FOR change IN SELECT * FROM txtable.changes(NULL::t, since, latest) LOOP
			DELETE FROM mirror WHERE k = coalesce((change.old_row).k, (change.new_row).k) RETURNING * INTO had;
			ASSERT coalesce(change.old_row::text, '(,,)') = had::text, format('%s after %s', change, had);
			INSERT INTO mirror SELECT (change.new_row).* WHERE change.operation <> 'delete';
		END LOOP;
		UPDATE feed SET last = latest;
		PERFORM expect(count(*), 0) FROM mirror m FULL JOIN txtable.version_as_of(NULL::t, latest) p USING (k)
			WHERE m::text IS DISTINCT FROM p::text;
	END $$;
	END
$pick = "\\set k random(1, 500)\n\\set n random(1, 1000000)\n\\set pause random(0, 3)\n";
my $upsert = 'INSERT INTO t (k, a) SELECT g, :n FROM generate_series(:k, :k + 5) g;';
my $prepare = "PREPARE TRANSACTION 'client :client_id';\n\\sleep :pause ms\n";
$node->run_clients(
	'mirror', "--transactions=$rounds",
	'slow@5' => "${pick}BEGIN;\n$upsert\n\\sleep :pause ms\nCOMMIT;",
	'files@1' => "${pick}INSERT INTO t (k, b) SELECT g, :n FROM generate_series(:k, :k + 200, 2) g;",
	'update@3' => "${pick}UPDATE t SET a = a + 1 WHERE k = :k;",
	'delete@3' => "${pick}DELETE FROM t WHERE k BETWEEN :k AND :k + 9;",
	'prepared@2' => "${pick}BEGIN;\n$upsert\n${prepare}COMMIT PREPARED 'client :client_id';",
	'abandoned@1' => "${pick}BEGIN;\n$upsert\n${prepare}ROLLBACK PREPARED 'client :client_id';",
	'follow@2' => 'CALL follow();',
	'maintenance@1' => maintenance_of('t'));
$node->sql('CALL follow()');
is($node->differences('TABLE t', 'TABLE mirror'), '', 'the mirror has missed nothing');

# All clients write the same keys, and readers check their own snapshots against the journal.
$node->create_merged_tables;
$node->run_clients(
	'events', '--transactions=' . $rounds / 5,
	'few@12' => "\\set seed random(1, 1000000)\nSELECT post_events(:seed, 6, 0);",
	'many@1' => "\\set seed random(1, 1000000)\nSELECT post_events(:seed, 200, 0);",
	'aborted@1' => "BEGIN;\nSELECT post_events(1, 20, 0);\nROLLBACK;",
	'reader@2' => 'SELECT expect(count(*), 0) FROM wrongly_merged;',
	'stitched@1' => maintenance_of('stitched'),
	'mirrored@1' => maintenance_of('mirrored'),
	'folded@1' => maintenance_of('folded'));
$node->has_merged_events('after the events');

is($node->sql("SELECT * FROM txtable.verify('t') UNION ALL SELECT * FROM txtable.verify('accounts')"),
	'', 'both tables are sound');
is($node->sql("SELECT pg_relation_size('t_pkey') + pg_relation_size('accounts_pkey')"),
	2 * 8192, 'their B-trees are empty');
$node->has_clean_log;
done_testing();
