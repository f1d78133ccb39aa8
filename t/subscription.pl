# A txtable table as the target of a logical subscription.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $publisher = Txtable::Node->create('publisher', allows_streaming => 'logical',
	conf => ['logical_decoding_work_mem = 64kB']);
my $mirror = Txtable::Node->create('mirror');
my $columns = '(k int PRIMARY KEY, a int, b text)';
my $people = '(n int, name text NOT NULL UNIQUE); ALTER TABLE people REPLICA IDENTITY USING INDEX people_name_key';

$publisher->sql(<<~"END");
	CREATE TABLE items $columns;
	ALTER TABLE items ALTER b SET STORAGE EXTERNAL;
	INSERT INTO items SELECT k, 0, md5(k::text) FROM generate_series(1, 3000) k;
	CREATE TABLE events (a int, b text);
	ALTER TABLE events REPLICA IDENTITY FULL;
	INSERT INTO events SELECT n / 2, 'first' FROM generate_series(1, 50) n;
	CREATE TABLE codes (a int, b text);
	CREATE TABLE labels (a int, b text);
	ALTER TABLE codes REPLICA IDENTITY FULL;
	ALTER TABLE labels REPLICA IDENTITY FULL;
	INSERT INTO codes VALUES (1, 'a'), (2, 'b'), (NULL, 'c'), (NULL, 'd'), (NULL, 'e');
	INSERT INTO labels TABLE codes;
	CREATE TABLE people $people;
	INSERT INTO people SELECT n, 'p' || n FROM generate_series(1, 50) n;
	CREATE PUBLICATION changes FOR TABLE items, events, codes, labels, people;
	END

my $script = $publisher->basedir . '/changes.sql';
append_to_file($script, <<~'END');
	\set k random(0, 1999) * 2 + :client_id
	\set to random(0, 1999) * 2 + :client_id
	\set dice random(1, 4)
	BEGIN;
	INSERT INTO items VALUES (:k, 1, 'new') ON CONFLICT (k) DO UPDATE SET a = items.a + 1;
	\if :dice = 1
	DELETE FROM items WHERE k = :to;
	\elif :dice = 2
	UPDATE items SET k = :to WHERE k = :k AND NOT EXISTS (SELECT FROM items WHERE k = :to);
	\else
	UPDATE items SET b = b || '+' WHERE k IN (:k, :to);
	\endif
	COMMIT;
	END
my @pgbench = (qw(pgbench -n -c 2 -t 500 -R 700 -f), $script, $publisher->connstr('postgres'));

sub is_mirrored
{
	my ($name) = @_;
	my $contents = join '; ', map { "TABLE $_ ORDER BY 1, 2" } qw(items events codes labels people);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$publisher->wait_for_catchup('changes');
	return ok($mirror->sql($contents) eq $publisher->sql($contents), $name);
}

my $writers = IPC::Run::start([ @pgbench, '--random-seed=1' ]);
$mirror->sql(<<~"END");
	CREATE TABLE items $columns USING txtable;
	CREATE TABLE events (a int, b text) USING txtable;
	CREATE INDEX ON items (a);
	CREATE INDEX ON events (a);
	SET default_table_access_method = txtable;
	CREATE TABLE codes (a int UNIQUE, b text);
	CREATE TABLE labels (a int, b text);
	CREATE UNIQUE INDEX ON labels (a, lower(b));
	CREATE TABLE people $people;
	CREATE SUBSCRIPTION changes CONNECTION '@{[ $publisher->connstr =~ s/'/''/gr ]} dbname=postgres'
	  PUBLICATION changes WITH (streaming = on);
	END
ok($writers->finish, 'pgbench ran during the first copy');
$mirror->wait_for_subscription_sync($publisher, 'changes');
is_mirrored('the first copy, inserts, updates, key changes and deletes');

$writers = IPC::Run::start([ @pgbench, '--random-seed=2' ]);
$mirror->sql("SELECT txtable.compact('items'), pg_sleep(0.3)");
$mirror->crash;
$mirror->start;
ok($writers->finish, 'pgbench ran during a crash of the subscriber');
is_mirrored('no change is lost or applied twice');

# The publisher does not send a large value that an update leaves alone.
$publisher->sql(<<~'END');
	INSERT INTO items VALUES (-1, 0, repeat('large', 10000));
	UPDATE items SET a = 1 WHERE k = -1;
	UPDATE items SET k = -2 WHERE k = -1;
	UPDATE events SET b = 'second' WHERE a % 2 = 0;
	DELETE FROM events WHERE ctid IN (SELECT min(ctid) FROM events GROUP BY a);
	END
is_mirrored('unchanged large values, and a table without a key');

# From version 16 on, the subscriber seeks whole rows through any index.
$publisher->sql("UPDATE $_ SET b = b || '+' WHERE b IN ('a', 'd'); DELETE FROM $_ WHERE b IN ('b', 'e')")
  for qw(codes labels);
is_mirrored('whole rows as the identity, under unique indexes with NULLs and expressions');

$publisher->sql(<<~'END');
	UPDATE people SET n = -n WHERE n % 2 = 0;
	UPDATE people SET name = name || '+' WHERE n % 3 = 0;
	DELETE FROM people WHERE n % 5 = 0;
	INSERT INTO people VALUES (5, 'p5');
	END
is_mirrored('a unique index as the replica identity');
is($mirror->sql('SELECT v.* FROM txtable.tables t, txtable.verify(t.relid) v'), '', 'indexes follow applied changes');

$mirror->sql(<<~'END');
	CREATE TABLE fired (id serial, what text);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	  INSERT INTO public.fired (what) VALUES (concat_ws(' ', tg_when, tg_op, old::text, new::text));
	  RETURN coalesce(new, old);
	END $$;
	CREATE TRIGGER early BEFORE UPDATE OR DELETE ON people FOR EACH ROW EXECUTE FUNCTION note();
	CREATE TRIGGER late AFTER UPDATE OR DELETE ON people FOR EACH ROW EXECUTE FUNCTION note();
	CREATE TRIGGER early BEFORE UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION note();
	ALTER TABLE people ENABLE REPLICA TRIGGER early, ENABLE REPLICA TRIGGER late;
	ALTER TABLE items ENABLE REPLICA TRIGGER early;
	END
$publisher->sql(<<~'END');
	BEGIN;
	UPDATE people SET n = 6 WHERE name = 'p5';
	DELETE FROM people WHERE name = 'p5';
	INSERT INTO items VALUES (-3, 1, 'y');
	UPDATE items SET k = -4 WHERE k = -3;
	DELETE FROM items WHERE k = -4;
	COMMIT;
	END
is_mirrored('row triggers on the subscriber');
is($mirror->sql('SELECT what FROM fired ORDER BY id; DROP FUNCTION note CASCADE'), <<~'END' =~ s/\n\z//r, 'and they see the rows');
	BEFORE UPDATE (5,p5) (6,p5)
	AFTER UPDATE (5,p5) (6,p5)
	BEFORE DELETE (6,p5)
	AFTER DELETE (6,p5)
	BEFORE UPDATE (-3,1,y) (-4,1,y)
	BEFORE DELETE (-4,1,y)
	END

$publisher->sql(<<~'END');
	BEGIN;
	UPDATE items SET a = a + 1;
	SAVEPOINT s;
	DELETE FROM items;
	ROLLBACK TO s;
	UPDATE items SET a = a * 2 WHERE k % 3 = 0;
	COMMIT;
	END
is_mirrored('a streamed transaction');

$publisher->sql("BEGIN; UPDATE items SET a = 0; TRUNCATE items; INSERT INTO items VALUES (1); COMMIT");
is_mirrored('truncation');
is($mirror->sql("SELECT * FROM txtable.verify('items')"), '', 'the mirror is sound');
is($mirror->sql("SELECT pg_relation_size('items_pkey')"), 8192, 'and its B-tree is empty');

# The publisher has txtable tables of its own.
$publisher->create_twins;
$publisher->sql(<<~'END');
	BEGIN;
	INSERT INTO items VALUES (2);
	SELECT change(4, 400);
	INSERT INTO items VALUES (3);
	COMMIT;
	SELECT txtable.compact('t');
	VACUUM FULL t;
	INSERT INTO items VALUES (4);
	END
is_mirrored("decoding passes over txtable's WAL");

$_->has_clean_log for $publisher, $mirror;
done_testing();
