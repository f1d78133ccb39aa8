# This code opens every kind of table in every state that release 1.0 left, and goes on from there.
use strict;
use warnings;

use Test::More;
use Txtable::ReleaseNode;

my $node = Txtable::ReleaseNode->create('crashed', conf => ['checkpoint_timeout = 1h']);

sub crash_and_start
{
	$node->stop('immediate');
	$node->start;
	$node->sql("CALL forget('unlogged')");
	return;
}

$node->create_every_kind;
$node->sql("CALL maintain_all('compact')");
is( $node->sql(
		"SELECT string_agg(DISTINCT encoding, ' '), bool_or(compressed) FROM txtable.chunks('ours.encodings')"),
	'alphabet constant decimal delta dictionary fields lookup null packed plain runs scaled split '
	  . 'symbols words|t',
	'1.0 has used every encoding, and zstd');
$node->reach_every_state(10);
$node->sql("CALL in_both('ALTER TABLE @.altered DROP gone, ADD added int DEFAULT 7')");

$node->stop;
$node->backup_fs_cold('clean');
my $stopped = $node->restore('stopped', 'clean');
$stopped->every_kind_is_sound('after a clean shutdown');
is($stopped->sql('SELECT count(*) > 0 FROM ours.unlogged'), 't', 'the unlogged table has kept its rows');

# The checks can fail: a row that only a twin lacks shows.
like($stopped->sql("BEGIN; DELETE FROM twins.types WHERE k = (SELECT min(k) FROM twins.types); TABLE problems"),
	qr/^types\|/, 'a difference would be seen');
$stopped->sql("CALL change_all(20, 4); CALL maintain_all('flush')");
is($stopped->differences('TABLE ours.unlogged', 'TABLE twins.unlogged'), '', 'and takes more');
$stopped->has_clean_log;
$stopped->stop('immediate');

# No checkpoint follows these, so this code replays every kind of WAL record that 1.0 writes.
$node->start;
$node->sql('CREATE DATABASE copied TEMPLATE postgres; DROP DATABASE copied', 'template1');
my $wal_start = $node->lsn('insert');
$node->reach_every_state(20);
$node->sql('CREATE TABLE dropped USING txtable AS SELECT generate_series(1, 2000); DROP TABLE dropped');
$node->create_twins;
$node->sql(<<~'END');
	SELECT txtable.create_tag('t', 'early');
	CREATE TABLE locked (k int PRIMARY KEY, a int) USING txtable;
	INSERT INTO locked SELECT generate_series(1, 10), 0;
	BEGIN; SELECT change(4, 10, 1); PREPARE TRANSACTION 'tail';
	BEGIN; SELECT change(5, 500, 2); PREPARE TRANSACTION 'files';
	BEGIN; SELECT change(6, 10, 3); PREPARE TRANSACTION 'doomed tail';
	BEGIN; SELECT change(7, 500, 4); PREPARE TRANSACTION 'doomed files';
	BEGIN; SELECT FROM locked WHERE k = 1 FOR SHARE; PREPARE TRANSACTION 'locks';
	SELECT change(8, 10);
	END
is( $node->sql(<<~'END'), '{materialized}', 'all but the view have base files, deltas and a tail');
	SELECT array_agg(name) FROM stored JOIN txtable.tables USING (relid)
	WHERE base_files = 0 OR delta_files = 0 OR tail_bytes = 0
	END
my $listing = <<~'END';
	SELECT name, h.* FROM stored, txtable.history(relid) h WHERE name <> 'unlogged' ORDER BY 1, 2;
	SELECT s.name, t.* FROM stored s, txtable.tags(relid) t WHERE s.name <> 'unlogged' ORDER BY 1, 2;
	SELECT c FROM txtable.changes(NULL::ours.aggregation, 1, txtable.latest_version('ours.aggregation')) c
	ORDER BY c::text;
	SELECT count(*), sum(a) FROM txtable.version_between(NULL::ours.keyless, 2, 9);
	END
my $listed = $node->sql($listing);
is($node->sql("SELECT redo_lsn <= '$wal_start' FROM pg_control_checkpoint()"),
	't', 'all that is still to be replayed');

$node->install_this_code;
crash_and_start();
is($node->extension_version, '1.0', 'the extension is not updated yet');
$node->every_kind_is_sound('after a crash');
$node->is_sound('with prepared transactions');
is($node->sql($listing), $listed, 'commit times, tags and changes are as 1.0 gave them');

sub check_locks
{
	my ($when) = @_;
	my @writes = map { "INSERT INTO t SELECT min(k) FROM keys($_) k ON CONFLICT DO NOTHING" }
	  '4, 10, 1', '5, 500, 2';

	like($node->messages("SET lock_timeout = '50ms'; $_"), qr/ERROR:  55P03/, "$when: $_ waits")
	  for @writes, 'DELETE FROM locked WHERE k = 1';
	is($node->messages("SET lock_timeout = '10s'; $_"), '', "$when: $_ does not wait")
	  for 'SELECT FROM locked WHERE k = 1 FOR SHARE', 'UPDATE locked SET a = a + 1 WHERE k = 2';
	return;
}

check_locks('as 1.0 left them');
$node->sql("COMMIT PREPARED 'tail'; ROLLBACK PREPARED 'doomed files'");
$node->sql("BEGIN; SELECT change(4, 10, 1); PREPARE TRANSACTION 'tail'");
$node->sql("SELECT change(9, 500); SELECT txtable.compact('t'), txtable.compact('locked')");

# Each step leaves files and log entries of 1.0 beside new ones.
$node->sql(<<~'END');
	CALL in_both('ALTER TABLE @.altered ADD added_later text DEFAULT ''later''');
	CALL change_all(30, 4);
	CALL change_all(31, 150);
	END
crash_and_start();
$node->every_kind_is_sound('written to, and crashed');
check_locks('written to, and crashed');
$node->sql("COMMIT PREPARED 'files'; COMMIT PREPARED 'tail'; COMMIT PREPARED 'locks'");
$node->sql("ROLLBACK PREPARED 'doomed tail'");
is($node->messages('DELETE FROM locked WHERE k = 1'), '', 'the locks have gone with their transactions');
$node->is_sound('the prepared transactions have ended');
$node->has_history('the prepared transactions have ended');

$node->sql("CALL change_all(32, 4); CALL maintain_all('flush'); CALL maintain_all('cluster')");
$node->every_kind_is_sound('flushed and clustered');

$node->sql('ALTER EXTENSION txtable UPDATE');
$node->sql("CALL maintain_all('compact'); CALL maintain_all('expire'); CALL change_all(33, 4)");
$node->every_kind_is_sound('updated, compacted and expired');

my %before = map { $_ => 1 } $node->files_on_disk;
$node->sql(<<~'END');
	SELECT 'VACUUM FULL ' || relid FROM txtable.tables \gexec
	CALL in_both('REFRESH MATERIALIZED VIEW @.materialized');
	CALL forget('materialized');
	CALL change_all(34, 150);
	END
crash_and_start();
$node->every_kind_is_sound('rewritten, and crashed');
$node->is_sound('rewritten, and crashed');
$node->has_history('rewritten, and crashed');
$node->has_no_orphans('rewritten');
is(join(' ', grep { $before{$_} } $node->files_on_disk), '', 'VACUUM FULL has left no old file');
$node->has_clean_log;
done_testing();
