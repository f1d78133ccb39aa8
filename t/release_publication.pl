# A table that a publication covered under release 1.0 stays silent until it is copied again.
use strict;
use warnings;

use Test::More;
use Txtable::ReleaseNode;

my $publisher = Txtable::ReleaseNode->create('publisher', allows_streaming => 'logical');
my $subscriber = Txtable::Node->create_stock('subscriber');
my $tables = <<~'END';
	CREATE TABLE stale (k int PRIMARY KEY);
	CREATE TABLE parent (k int PRIMARY KEY) PARTITION BY HASH (k);
	CREATE TABLE "stale Child" PARTITION OF parent FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	END

sub copies
{
	$publisher->wait_for_catchup('copy');
	return $subscriber->sql("SELECT ARRAY(TABLE stale ORDER BY 1), ARRAY(TABLE parent ORDER BY 1)");
}

sub write_key
{
	my ($key) = @_;
	$publisher->sql("INSERT INTO stale VALUES ($key); INSERT INTO parent VALUES ($key)");
	return;
}

sub refresh
{
	$subscriber->sql('ALTER SUBSCRIPTION copy REFRESH PUBLICATION');
	$subscriber->wait_for_subscription_sync($publisher, 'copy');
	return $subscriber->sql('SELECT count(*) FROM pg_subscription_rel');
}

$subscriber->sql($tables);
$publisher->sql("SET default_table_access_method = txtable; $tables");
write_key(1);
$publisher->sql('CREATE PUBLICATION pub FOR ALL TABLES WITH (publish_via_partition_root)');
$subscriber->subscribe('copy', $publisher, 'pub');
write_key(2);
is(copies(), '{1}|{1}', 'release 1.0 leaves the copies stale');

$publisher->install_this_code;
$publisher->restart;
write_key(3);
is(copies(), '{1}|{1}', 'the new library sends nothing');
like($publisher->messages('CREATE PUBLICATION named FOR TABLE stale'), qr/0A000.*ALTER EXTENSION txtable UPDATE/s,
	'and publishes nothing before the update');

$publisher->sql('ALTER EXTENSION txtable UPDATE; TRUNCATE stale, parent');
write_key(4);
is(copies(), '{1}|{1}', 'nor after it');
is($publisher->sql("SELECT relname FROM pg_class WHERE 'changelog=off' = ANY (reloptions) ORDER BY 1"),
	"stale\nstale Child", 'the option says so');

# The steps in docs/publishing.md.
is(refresh(), 0, 'the subscriber lets go of the tables');
$subscriber->sql('TRUNCATE stale, parent');
$publisher->sql('ALTER TABLE stale RESET (changelog); ALTER TABLE "stale Child" RESET (changelog)');
is(refresh(), 2, 'and copies them again');
write_key(5);
is(copies(), '{4,5}|{4,5}', 'they are live');

$_->has_clean_log for $publisher, $subscriber;
done_testing();
