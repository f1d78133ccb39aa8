# A standby lists and reads the same history as its primary, with transactions in flight.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $primary = Txtable::Node->create('primary');
$primary->backup('base');
my $standby = $primary->restore('standby', 'base', has_streaming => 1,
	conf => ['hot_standby_feedback = on']);

sub both_show
{
	my ($expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$primary->wait_for_catchup($standby);
	is($_->sql(<<~'END'), $expected, $_->name . ": $name") for $primary, $standby;
		SELECT txtable.latest_version('t'),
			(SELECT string_agg(version::text, ' ') FROM txtable.history('t')),
			(SELECT string_agg(name, ' ' ORDER BY name) FROM txtable.tags('t')),
			(SELECT count(*) FROM txtable.changes(NULL::t, 1, txtable.latest_version('t'))),
			(SELECT sum(a) FROM txtable.timestamp_as_of(NULL::t, txtable.latest_timestamp('t'))),
			(SELECT sum(a) FROM txtable.timestamp_as_of(NULL::t, 'infinity'))
		END
	return;
}

$primary->sql(<<~'END');
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable;
	INSERT INTO t SELECT g, 1 FROM generate_series(1, 1000) g;
	SELECT txtable.create_tag('t', 'old'), txtable.compact('t');
	BEGIN;
	UPDATE t SET a = 11 WHERE k = 1;
	SAVEPOINT s;
	SELECT txtable.create_tag('t', 'new'), txtable.drop_tag('t', 'old');
	PREPARE TRANSACTION 'slow';
	UPDATE t SET a = 101 WHERE k = 2;
	END
both_show('1|1|old|0|1000|1100', 'a commit in flight holds later versions back');

$primary->sql("COMMIT PREPARED 'slow'");
both_show('3|1 2 3|new|2|1110|1110', 'its commit lets them through');

like($standby->messages("SELECT txtable.$_"), qr/ERROR:  25006/, "a standby refuses $_")
  for "create_tag('t', 'x')", "drop_tag('t', 'new')", "restore('t', 1)";

$_->has_clean_log for $primary, $standby;
done_testing();
