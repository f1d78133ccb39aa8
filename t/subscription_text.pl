# A subscription leaves the old row's text unread, and whatever does need it gets it as on heap.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $publisher = Txtable::Node->create('publisher', allows_streaming => 'logical');
my $mirror = Txtable::Node->create('mirror',
	conf => [ 'wal_level = logical', 'txtable.max_workers = 0', 'autovacuum = off' ]);
my @tables = qw(plain computed watched indexed parted republished);
my @methods = qw(heap txtable);
my $columns = 'k int PRIMARY KEY, n int, body text';
my $rows = <<~'END';
	SELECT k, 0, CASE WHEN k % 100 = 0 THEN repeat(md5(k::text), 200) ELSE md5(k::text) END
	FROM generate_series(1, 600) k
	END

$publisher->sql("CREATE TABLE $_ ($columns); ALTER TABLE $_ ALTER body SET STORAGE EXTERNAL; INSERT INTO $_ $rows")
  for @tables, 'damaged';
$publisher->sql('CREATE PUBLICATION changes FOR ALL TABLES');

# The publisher sends neither the subscriber's own columns, nor a large body that has not changed.
for my $method (@methods)
{
	my $own = "$columns, own text NOT NULL CHECK (own LIKE 'own %'), doc jsonb, sparse bytea";

	$mirror->sql("CREATE DATABASE $method");
	$mirror->safe_psql($method, <<~"END");
		CREATE EXTENSION txtable;
		SET default_table_access_method = $method;
		CREATE TABLE plain ($own);
		CREATE TABLE computed ($own, size int GENERATED ALWAYS AS (length(own || body)) STORED);
		CREATE TABLE watched ($own);
		CREATE TABLE indexed ($own, UNIQUE (own));
		CREATE TABLE republished ($own);
		CREATE TABLE parted ($own) PARTITION BY RANGE (k);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (300);
		CREATE TABLE high (spare int, $own);
		ALTER TABLE high DROP spare;
		ALTER TABLE high RENAME CONSTRAINT high_own_check TO parted_own_check;
		ALTER TABLE parted ATTACH PARTITION high FOR VALUES FROM (300) TO (MAXVALUE);
		CREATE TABLE damaged ($columns);
		INSERT INTO damaged $rows;

		ALTER TABLE republished REPLICA IDENTITY FULL;
		CREATE PUBLICATION onward FOR TABLE republished;

		CREATE TABLE fired (id serial, what text) USING heap;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN
		  INSERT INTO public.fired (what) VALUES (concat_ws(' ', tg_when, tg_op, old::text, new::text));
		  UPDATE public.watched SET own = own || '.' WHERE k = 600 AND old.k < 10;
		  RETURN coalesce(new, old);
		END \$\$;
		CREATE TRIGGER early BEFORE UPDATE OR DELETE ON watched FOR EACH ROW EXECUTE FUNCTION note();
		CREATE TRIGGER late AFTER UPDATE OR DELETE ON watched FOR EACH ROW WHEN (old.own > 'own 8')
		  EXECUTE FUNCTION note();
		ALTER TABLE watched ENABLE REPLICA TRIGGER early, ENABLE REPLICA TRIGGER late;
		END
	$mirror->safe_psql($method, <<~"END") for @tables;
		INSERT INTO $_ SELECT r.*, 'own ' || md5('own' || k), jsonb_build_array(md5('doc' || k)),
		  CASE WHEN k % 7 > 0 THEN sha256(k::text::bytea) END FROM ($rows) r;
		END
}
$mirror->safe_psql('txtable', 'SELECT txtable.compact(relid) FROM txtable.tables');

my $chunks = $mirror->safe_psql('txtable',
	"SELECT path, file_offset + bytes / 2 FROM txtable.chunks('damaged') WHERE attname = 'body'");
for (split /\n/, $chunks)
{
	my ($file, $offset) = split /\|/;
	my $path = $mirror->data_dir . "/$file";
	my $contents = slurp_file($path);

	vec($contents, $offset, 8) ^= 1;
	unlink $path;
	append_to_file($path, $contents);
}
$mirror->restart;
like(($mirror->psql('txtable', 'SELECT body FROM damaged WHERE k = 1'))[2], qr/checksum/, 'the text is damaged');

$mirror->safe_psql($_, <<~"END") for @methods;
	CREATE SUBSCRIPTION $_ CONNECTION '@{[ $publisher->connstr =~ s/'/''/gr ]} dbname=postgres'
	  PUBLICATION changes WITH (copy_data = false);
	END

sub is_like_heap
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$publisher->wait_for_catchup($_) for @methods;
	for my $table (@tables, 'fired')
	{
		my ($expected, $got) = map { $mirror->safe_psql($_, "TABLE $table ORDER BY 1") } @methods;

		ok($got eq $expected && $got ne '', "$name: $table");
	}
	return;
}

$publisher->sql(<<~"END") for @tables;
	UPDATE $_ SET n = 1 WHERE k % 4 = 0;
	UPDATE $_ SET body = 'new' WHERE k % 9 = 1;
	UPDATE $_ SET k = CASE WHEN k < 300 THEN k + 1000 ELSE -k END WHERE k % 10 IN (0, 3) AND k % 20 < 10 AND k < 600;
	DELETE FROM $_ WHERE k % 11 = 0;
	END
is_like_heap('rows of a base');

$mirror->safe_psql($_, join '', map { "UPDATE $_ SET own = own || repeat(md5(own), 99) WHERE k % 5 = 0;" } @tables)
  for @methods;
$mirror->safe_psql('txtable', 'SELECT txtable.flush(relid) FROM txtable.tables');
$publisher->sql(<<~"END") for @tables;
	DO \$\$ BEGIN FOR i IN 1 .. 40 LOOP UPDATE $_ SET n = n + 1 WHERE k IN (5, 6, 500); END LOOP; END \$\$;
	UPDATE $_ SET n = n + 1;
	UPDATE $_ SET n = n + 1 WHERE k % 2 = 0;
	DELETE FROM $_ WHERE k % 15 = 0;
	END
is_like_heap('rows of deltas, the tail and the same transaction');
is($mirror->safe_psql('txtable', "SELECT * FROM txtable.verify('indexed')"), '', 'the index is sound');

# In a file, even a DELETE has the default of a column that was added since.
for my $method (@methods)
{
	$mirror->safe_psql($method, 'SELECT txtable.flush(relid) FROM txtable.tables');
	$mirror->safe_psql($method, <<~'END');
		DELETE FROM plain WHERE k IN (2, 7);
		ALTER TABLE plain ADD added text DEFAULT 'a default that is longer than a few bytes';
		SELECT txtable.flush(relid) FROM txtable.tables;
		INSERT INTO plain (k, own, added) VALUES (2, 'own again', 'mine');
		END
}
$publisher->sql('UPDATE plain SET n = n + 1');
is_like_heap('a column that was added');

$publisher->sql("UPDATE damaged SET body = 'mended' WHERE k = 1; DELETE FROM damaged WHERE k = 2");
$publisher->wait_for_catchup('txtable');
is($mirror->safe_psql('txtable', 'SELECT body FROM damaged WHERE k IN (1, 2)'),
	'mended', 'text that is replaced or deleted is not read');

$_->has_clean_log for $publisher, $mirror;
done_testing();
