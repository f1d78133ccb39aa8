# pg_dump and pg_restore keep rows, keys and options.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main');
my $directory = $node->backup_dir;
$node->create_twins;
$node->sql(<<~'END');
	CREATE TABLE totals (site text, day date, clicks int, seen int, PRIMARY KEY (site, day))
	  USING txtable WITH (buckets = 3, bucket_key = 'site', retention = '7 days',
	                      merge_engine = aggregation, aggregates = 'clicks=sum, seen=max');
	INSERT INTO totals SELECT n % 7, date '2024-01-01' + n % 5, 1, n FROM generate_series(1, 999) n;
	CREATE INDEX ON totals (seen);

	CREATE TABLE "a ""keyless"" table" (n int, twice int GENERATED ALWAYS AS (n * 2) STORED)
	  USING txtable;
	INSERT INTO "a ""keyless"" table" SELECT n / 2 FROM generate_series(1, 100) n;

	CREATE TABLE newest (k int PRIMARY KEY, "as of" int, parent int REFERENCES newest)
	  USING txtable WITH (merge_engine = versioned, version_column = '"as of"');
	INSERT INTO newest VALUES (1, 5, NULL), (2, 5, 1), (2, 4, NULL);

	CREATE TABLE stitched (k int PRIMARY KEY, "Paid" int, amount int DEFAULT 7, shipped date, carrier text)
	  USING txtable WITH (merge_engine = versioned, version_groups = '"Paid"(amount), shipped(carrier)');
	INSERT INTO stitched VALUES (1, 5, 50, NULL, 'left out'), (2, 5, 50, '2024-01-02', 'post');
	UPDATE stitched SET carrier = 'set with no version' WHERE k = 1;

	CREATE TABLE lists (k int PRIMARY KEY, tags text, factor int, first int) USING txtable
	  WITH ("table.merge-engine" = Aggregation, "fields.tags.agg" = listagg, "fields.tags.listagg.delimiter" = '''", \',
	        aggregates = 'factor=product, first=first_non_null');
	INSERT INTO lists VALUES (1, 'a', 2, NULL), (1, 'b', 3, NULL);

	CREATE TABLE fleeting (k int PRIMARY KEY, "is gone" bool, seen date) PARTITION BY LIST (k)
	  USING txtable WITH (delete_column = "is gone", ttl = '900 years', ttl_column = seen, adopt_partitions);
	CREATE TABLE fleeting_all PARTITION OF fleeting DEFAULT;

	CREATE TABLE parted (k int PRIMARY KEY, v text) PARTITION BY HASH (k)
	  USING txtable WITH (buckets = 2);
	CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1) USING heap;
	INSERT INTO parted SELECT k, b FROM twin;

	CREATE MATERIALIZED VIEW summary USING txtable AS SELECT a, count(*) FROM t GROUP BY a;
	END

my $describe = <<~'END';
	SELECT relname, amname, ARRAY(SELECT unnest(reloptions) ORDER BY 1)
	  FROM pg_class c LEFT JOIN pg_am am ON am.oid = relam
	  WHERE relnamespace = 'public'::regnamespace ORDER BY 1;
	SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
	  WHERE connamespace = 'public'::regnamespace AND contype <> 'n' ORDER BY 1, 2;
	TABLE totals ORDER BY 1, 2;
	TABLE "a ""keyless"" table" ORDER BY 1;
	TABLE newest ORDER BY 1;
	TABLE stitched ORDER BY 1;
	TABLE lists ORDER BY 1;
	TABLE parted ORDER BY 1;
	TABLE summary ORDER BY 1;
	END

# The options must also work as they did.
my $write = <<~'END';
	INSERT INTO totals VALUES ('0', '2024-01-01', 1000, 0);
	INSERT INTO newest VALUES (1, 4, 2), (2, 6, 2);
	INSERT INTO stitched VALUES (1, 4, 40, NULL, NULL), (2, 6, 60, '2024-01-01', 'late');
	INSERT INTO lists VALUES (1, 'c', 4, 1), (1, NULL, NULL, 2);
	ALTER TABLE parted DETACH PARTITION part1;
	CREATE TABLE part2 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	SELECT change(4, 400);
	END

my %forms = (
	plain => [ ['--format=plain'], [qw(psql -Xq -v ON_ERROR_STOP=1 -f)] ],
	custom => [ ['--format=custom'], [qw(pg_restore --single-transaction)] ],
	parallel => [ [qw(--format=directory --jobs=2)], [qw(pg_restore --exit-on-error --jobs=2)] ]);
my $before = $node->sql($describe);

for my $form (sort keys %forms)
{
	my ($dump, $restore) = @{ $forms{$form} };

	$node->sql("CREATE DATABASE $form");
	$node->command_ok([ 'pg_dump', '--no-sync', @$dump, '-f', "$directory/$form", 'postgres' ],
		"$form dump");
	$node->command_ok([ @$restore, "$directory/$form", '-d', $form ], "$form restore");
	is($node->sql($describe, $form), $before, "$form: rows, keys and options are the same");
	$node->is_sound($form, $form);
}

my $after = $node->sql($write . $describe);
for my $form (sort keys %forms)
{
	is($node->sql($write . $describe, $form), $after, "$form: writes have the same effect");
	$node->is_sound("$form, written to", $form);
}

$node->has_clean_log;
done_testing();
