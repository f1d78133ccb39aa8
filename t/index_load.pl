# Indexes under many clients at once: blind writers, claims of unique values, and concurrent builds.
use strict;
use warnings;

use Test::More;
use Txtable::Node qw(maintenance_of);

my $rounds = $ENV{TXTABLE_LONG} ? 3000 : 120;
my $node = Txtable::Node->create('node', conf => [ "deadlock_timeout = '50ms'", 'enable_seqscan = off' ]);

# One snapshot must find the same rows through each index as by a scan, own writes and all.
$node->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int, b text, u int) USING txtable WITH (buckets = 2, retention = '0');
	CREATE INDEX ON t (a);
	CREATE INDEX ON t (b, a);
	CREATE PROCEDURE audit() LANGUAGE plpgsql AS $$ DECLARE checks bool[]; BEGIN
		WITH rows AS MATERIALIZED (TABLE t) SELECT ARRAY[
			ARRAY(SELECT r::text FROM rows r WHERE a > 0 ORDER BY k) = ARRAY(SELECT t::text FROM t WHERE a > 0 ORDER BY k + 0),
			ARRAY(SELECT (b, a)::text FROM rows ORDER BY b, a) = ARRAY(SELECT (b, a)::text FROM t ORDER BY b, a),
			ARRAY(SELECT u FROM rows WHERE u > 0 ORDER BY u) = ARRAY(SELECT u FROM t WHERE u > 0 ORDER BY u),
			(SELECT count(u) = count(DISTINCT u) FROM rows)] INTO checks;
		ASSERT true = ALL (checks), format('the checks gave %s', checks);
	END $$;
	CREATE PROCEDURE attempt(statement text) LANGUAGE plpgsql AS $$ BEGIN
		EXECUTE statement;
	EXCEPTION WHEN unique_violation THEN
	END $$;
	END

sub is_verified
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($node->sql("CALL audit(); SELECT * FROM txtable.verify('t')"), '', $name);
}

my $pick = "\\set k random(1, 300)\n\\set n random(1, 50)\n\\set u random(1, 60)\n";
my %blind = (
	'rising@3' => "${pick}INSERT INTO t (k, a, b) SELECT g, :n, g % :n FROM generate_series(:k, :k + 40) g;",
	'falling@3' => "${pick}INSERT INTO t (k, a) SELECT g, :n FROM generate_series(:k + 200, :k, -1) g;",
	'several@3' => $pick . <<~'END',
		BEGIN;
		INSERT INTO t (k, b) VALUES (:k + :n, :n), (:u, :n);
		CALL audit();
		INSERT INTO t (k, a) VALUES (:k, :n), (:n, :n);
		COMMIT;
		END
	'reader@2' => 'CALL audit();',
	'maintenance@1' => maintenance_of('t'));
$node->run_clients('blind writers never deadlock', "--transactions=$rounds --max-tries=1", %blind);
is_verified('after blind writers');

$node->sql('CREATE UNIQUE INDEX t_u ON t (u)');
my $claim = q{CALL attempt('INSERT INTO t (k, u) VALUES (:k, :u)');};
my %mixed = (
	%blind,
	'claim@5' => "$pick$claim",
	'repeatable@1' => "${pick}BEGIN ISOLATION LEVEL REPEATABLE READ;\nCALL audit();\n$claim\nCOMMIT;",
	'serializable@1' => "${pick}BEGIN ISOLATION LEVEL SERIALIZABLE;\nSELECT FROM t WHERE u = :u;\n$claim\nCOMMIT;",
	'arbiter@2' => $pick . q{CALL attempt('INSERT INTO t (k, u) VALUES (:k, :u) ON CONFLICT (u) DO UPDATE SET a = :n');},
	'nothing@2' => "${pick}INSERT INTO t (k, u) VALUES (:k, :u) ON CONFLICT DO NOTHING;",
	'release@4' => "${pick}UPDATE t SET u = NULL WHERE u = :u;",
	'move@2' => $pick . q{CALL attempt('UPDATE t SET k = :k WHERE u = :u');},
	'delete@2' => "${pick}DELETE FROM t WHERE a = :n AND k % 3 = 0;",
	'aborted@1' => "${pick}BEGIN;\n$claim\nROLLBACK;",
	'prepared@1' => $pick . <<~"END");
		BEGIN;
		$claim
		INSERT INTO t (k, a) VALUES (:n, :u);
		PREPARE TRANSACTION 'client :client_id';
		COMMIT PREPARED 'client :client_id';
		END
$node->run_clients('claims', "--transactions=$rounds", %mixed);
is_verified('after claims of unique values');

my $builds = <<~'END';
	CREATE INDEX CONCURRENTLY passing ON t (a, u);
	CREATE UNIQUE INDEX CONCURRENTLY successor ON t (u DESC);
	SELECT * FROM txtable.verify('t');
	DROP INDEX CONCURRENTLY passing;
	DROP INDEX CONCURRENTLY successor;
	REINDEX TABLE CONCURRENTLY t;
	SELECT * FROM txtable.verify('t');
	END
my $builder = $node->spawn("SELECT pg_sleep(0.2); SET deadlock_timeout = '1h';\n" . $builds x ($rounds / 40));
$node->run_clients('builds', "--transactions=$rounds", %mixed);
$builder->{harness}->finish;
is($builder->{stdout} =~ s/^\s+//r . $builder->{stderr}, '', 'concurrent builds miss no write');
is_verified('after concurrent builds');

$node->has_no_orphans('at the end');
$node->has_clean_log;
done_testing();
