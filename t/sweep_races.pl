# The sweep for orphans must not take a directory that changes hands while it looks.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ "txtable.naptime = '10ms'", 'txtable.enable_wait_points = on' ]);
my $control = $node->background_psql('postgres');
my $ddl = $node->background_psql('postgres');

# Returns once a round has begun after the call, and has reached the wait point.
sub stop_at
{
	my ($point) = @_;

	$control->query_safe("SELECT pg_advisory_lock(hashtext('$point'))");
	$node->wait_until(<<~"END");
		SELECT count(*) > 0 FROM pg_locks
		WHERE locktype = 'advisory' AND NOT granted AND objid = hashtext('$point')::oid
		END
	return;
}

sub go_on
{
	my ($point) = @_;

	$control->query_safe("SELECT pg_advisory_unlock(hashtext('$point'))");
	return;
}

$node->sql(<<~'END');
	ALTER SYSTEM SET txtable.max_workers = 1;
	SELECT pg_reload_conf();
	CREATE TABLE other (k int) USING txtable;
	CREATE TABLE t USING heap AS SELECT g AS k FROM generate_series(1, 20000) g;
	END

# The rewrite has files, and only its transient table is in the catalog as a txtable table.
$control->query_safe("SELECT pg_advisory_lock(hashtext('rewrite'))");
$node->sql(<<~'END');
	CREATE FUNCTION pause(k int) RETURNS bigint LANGUAGE plpgsql AS $$
	BEGIN
		IF k = 20000 THEN PERFORM pg_advisory_xact_lock(hashtext('rewrite')); END IF;
		RETURN k;
	END $$
	END
$ddl->query_until(qr/started/, <<~'END');
	SET txtable.write_buffer = '64kB';
	\echo started
	ALTER TABLE t SET ACCESS METHOD txtable, ALTER k TYPE bigint USING pause(k);
	END
$node->wait_until("SELECT count(*) = 1 FROM pg_locks WHERE NOT granted AND objid = hashtext('rewrite')::oid");
stop_at('orphans-listed');
$control->query_safe("SELECT pg_advisory_lock(hashtext('orphans-tables-listed'))");
go_on('orphans-listed');
stop_at('orphans-tables-listed');

go_on('rewrite');
$ddl->query_safe('SELECT 1');
$control->query_safe('SELECT pg_advisory_unlock_all()');
stop_at('orphans-listed');
go_on('orphans-listed');

is($node->messages('SELECT sum(k) FROM t'), '', 'a table that became a txtable table keeps its files');
is($node->sql("SELECT count(*) FROM txtable.verify('t')"), 0, 'and is sound');
$_->quit for $control, $ddl;

$node->has_clean_log;
done_testing();
