# pg_partman creates, fills and drops txtable partitions, through the option adopt_partitions.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => ["timezone = 'UTC'"]);
my $version = $node->sql("SELECT default_version FROM pg_available_extensions WHERE name = 'pg_partman'");
plan skip_all => 'this server has no pg_partman' if $version eq '';
$node->sql('SET default_table_access_method = txtable; CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman');
is($node->sql('SELECT count(*) FROM txtable.tables'), 0, "an extension's own tables stay on heap");

my $daily = $version =~ /^4\./ ? "p_type => 'native', p_interval => 'daily'" : "p_interval => '1 day'";
my $options = "{buckets=2,merge_engine=first_row,\"retention=3 days\"}";

sub kinds_of_partitions
{
	my ($parent, $database) = @_;
	return $node->sql(<<~"END", $database);
		SELECT DISTINCT amname, ARRAY(SELECT unnest(reloptions) ORDER BY 1)
		FROM pg_partition_tree('$parent') JOIN pg_class c ON c.oid = relid JOIN pg_am a ON a.oid = relam WHERE isleaf ORDER BY 1
		END
}

sub count_partitions
{
	my ($parent) = @_;
	return $node->sql("SELECT count(*) FROM pg_partition_tree('$parent') WHERE isleaf");
}

# Its template table hands options to each partition, and must not get any from the default method.
for my $default (qw(heap txtable))
{
	my $parent = "public.under_$default";
	my $setting = "SET default_table_access_method = $default";

	is($node->messages(<<~"END"), '', "$default by default: the first partitions are made");
		$setting;
		CREATE TABLE $parent (device int, at timestamptz NOT NULL, v int, PRIMARY KEY (device, at)) PARTITION BY RANGE (at)
			USING txtable WITH (merge_engine = first_row, buckets = 2, retention = '3 days', adopt_partitions = on);
		CREATE INDEX ON $parent (v);
		SELECT partman.create_parent(p_parent_table => '$parent', p_control => 'at', $daily, p_premake => 1);
		END
	is(kinds_of_partitions($parent), "txtable|$options", "with the parent's options");

	# Those of ten days ago land in the default partition.
	$node->sql(<<~"END");
		CREATE TABLE twin_$default AS SELECT device, current_date + days * interval '1 day' AS at, 1 AS v
			FROM generate_series(1, 300) device, unnest(ARRAY[-10, 0]) days;
		INSERT INTO $parent TABLE twin_$default;
		INSERT INTO $parent SELECT device, at, 2 FROM twin_$default;
		END
	is($node->differences("TABLE $parent", "TABLE twin_$default"), '', 'the merge engine acts in each');
	is($node->sql("$setting; SELECT partman.partition_data_time('$parent'); SELECT count(*) FROM ${parent}_default"),
		"300\n0", 'rows move from the default partition to a new one');

	# Maintenance runs under the other default, as a background job might.
	my $before = count_partitions($parent);
	my $other = $default eq 'heap' ? 'txtable' : 'heap';
	unlike($node->messages(<<~"END"), qr/ERROR/, 'maintenance runs');
		SET default_table_access_method = $other;
		UPDATE partman.part_config SET premake = 5 WHERE parent_table = '$parent';
		SELECT partman.run_maintenance('$parent');
		END
	cmp_ok(count_partitions($parent), '>', $before, 'and makes partitions');
	is(kinds_of_partitions($parent), "txtable|$options", 'which are all alike');
	is($node->differences("TABLE $parent", "TABLE twin_$default") . $node->sql("SELECT * FROM txtable.verify('$parent')"),
		'', 'no row is lost');

	$node->sql(<<~"END");
		SELECT txtable.compact('$parent');
		UPDATE partman.part_config SET retention = '5 days', retention_keep_table = false WHERE parent_table = '$parent';
		SELECT partman.run_maintenance('$parent');
		END
	is($node->differences("TABLE $parent", "SELECT * FROM twin_$default WHERE at > now() - interval '5 days'"),
		'', 'retention drops the old partition');
}
$node->has_no_orphans('dropped partitions');

$node->sql(<<~"END");
	CREATE TABLE nested (device int NOT NULL, at timestamptz NOT NULL, PRIMARY KEY (device, at)) PARTITION BY RANGE (device)
		USING txtable WITH (merge_engine = first_row, buckets = 2, retention = '3 days', adopt_partitions = on);
	SELECT partman.create_parent(p_parent_table => 'public.nested', p_control => 'device', p_interval => '10', p_premake => 1
		@{[ $version =~ /^4\./ ? ", p_type => 'native'" : '' ]});
	SELECT partman.create_sub_parent(p_top_parent => 'public.nested', p_control => 'at', $daily, p_premake => 1,
		@{[ $version =~ /^4\./ ? 'p_native_check' : 'p_declarative_check' ]} => 'yes');
	END
is($node->sql("SELECT max(level) FROM pg_partition_tree('nested')") . kinds_of_partitions('nested'),
	"2txtable|$options", 'partitions of partitions');

$node->has_clean_log;
done_testing();
