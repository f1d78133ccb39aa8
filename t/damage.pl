# Damaged files give an error that names table and file, never a wrong row or a crash.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'txtable.max_workers = 0', 'autovacuum = off' ]);
$node->create_twins;
$node->sql('CREATE TABLE other (LIKE t INCLUDING INDEXES) USING txtable WITH (buckets = 2);'
	  . "INSERT INTO other SELECT * FROM twin; SELECT txtable.compact('other')");

sub file_of
{
	my ($table, $kind, $bucket) = @_;
	return $node->sql("SELECT min(path) FROM txtable.files('$table') "
		  . "WHERE current AND kind = '$kind' AND bucket = $bucket");
}

sub contents { my ($path) = @_; return slurp_file($node->data_dir . "/$path"); }

# Without contents, removes the file.
sub replace
{
	my ($path, $contents) = @_;
	unlink $node->data_dir . "/$path";
	append_to_file($node->data_dir . "/$path", $contents) if defined $contents;
	return;
}

sub flip_bit
{
	my ($contents, $bit) = @_;
	vec($contents, $bit, 1) ^= 1;
	return $contents;
}

sub crc32c
{
	my ($bytes) = @_;
	my $crc = 0xFFFFFFFF;

	for my $byte (unpack 'C*', $bytes)
	{
		$crc ^= $byte;
		$crc = $crc >> 1 ^ ($crc & 1 ? 0x82F63B78 : 0) for 1 .. 8;
	}
	return $crc ^ 0xFFFFFFFF;
}

# The trailer is the footer's size, the format version, a checksum of all that, and a magic number.
sub from_the_future
{
	my ($contents) = @_;
	my $footer_size = unpack 'V', substr $contents, -16;

	substr($contents, -12, 4, pack 'V', 2);
	substr($contents, -8, 4, pack 'V', crc32c(substr $contents, -16 - $footer_size, -8));
	return $contents;
}

my $digest = 'SELECT count(*), sum(hash_record(r)) FROM';
my $right_answer = $node->sql("$digest twin r");

# Unless an error is given, a right answer will do as well.
sub check_damage
{
	my ($name, $path, $damaged, $error) = @_;
	my $original = contents($path);

	replace($path, $damaged);
	my (undef, $answer, $messages) =
	  $node->psql('postgres', "$digest t r", extra_params => [ '-v', 'VERBOSITY=verbose' ]);
	if ($error || $messages)
	{
		$error //= qr/XX001/;
		like($messages, qr/^(?=.*$error)(?=.*"t")(?=.*\Q$path\E)/s, "$name: the error says where");
	}
	else
	{
		is($answer, $right_answer, "$name: a scan that does not need the bit is right");
	}
	my (undef, @report) = $node->psql('postgres', "SELECT * FROM txtable.verify('t')");
	like($report[0], qr/^t\|\Q$path\E\|/, "$name: verify finds it");
	is($report[1], '', "$name: and raises no error");
	replace($path, $original);
	return;
}

srand 1;
for my $kind (qw(base delta))
{
	my $path = file_of('t', $kind, 0);
	my $good = contents($path);
	my $bits = 8 * length $good;
	my %damage = (
		'a flipped bit in a column' => flip_bit($good, $bits / 2),
		'truncated' => substr($good, 0, -100),
		'emptied' => '',
		'zeroed' => "\0" x length $good,
		'missing' => undef,
		"swapped with another bucket's" => contents(file_of('t', $kind, 1)),
		"swapped with another table's" => contents(file_of('other', 'base', 0)));

	check_damage("$kind file, $_", $path, $damage{$_}, qr/XX001/) for sort keys %damage;
	check_damage("$kind file of a newer format", $path, from_the_future($good),
		qr/0A000.*format version 2/);

	# The trailer and the footer are small, so they get flips of their own.
	for (1 .. ($ENV{TXTABLE_LONG} ? 200 : 5))
	{
		check_damage("$kind file, bit $_", $path, flip_bit($good, $_))
		  for map { $bits - 1 - int rand $_ } 128, 2000, $bits;
	}
}

my %originals = map { $_ => contents($_) } map { file_of('t', 'base', $_) } 0, 1;
replace($_, from_the_future($originals{$_})) for keys %originals;
is($node->sql("SELECT count(*) FROM txtable.verify('t') WHERE problem ~ 'format version 2'"),
	2, 'verify goes on past a file of a newer format');
replace($_, $originals{$_}) for keys %originals;
$node->is_sound('with the files put back');

# Maintenance must not launder damage into a new file with a good checksum.
my $path = file_of('t', 'base', 0);
my $good = contents($path);
replace($path, flip_bit($good, 4 * length $good));
like($node->messages("SELECT txtable.compact('t')"), qr/XX001/, 'compaction refuses a damaged file');

# Saving what is readable, as docs/operations.md describes it.
my $skip = "SET txtable.skip_files = '$path'";
$node->sql('CREATE TABLE saved (LIKE t INCLUDING ALL) USING txtable');
like($node->messages("$skip; INSERT INTO saved SELECT * FROM t"),
	qr/WARNING.*skip_files(?!.*ERROR)/s, 'a copy that skips the file warns of it');
cmp_ok($node->sql('SELECT count(*) FROM saved JOIN twin ON saved::text = twin::text'),
	'>', $node->sql('SELECT count(*) / 2 FROM twin'), 'it has the rows of the other files');
like($node->messages("$skip; $_"), qr/ERROR/, "refused while a file is skipped: $_")
  for 'UPDATE t SET a = 0', 'VACUUM FULL t', "SELECT txtable.compact('t')";

replace($path, $good);
$node->is_sound('after the refused compaction');

# The table's own pages.
my $fork = $node->sql("SELECT pg_relation_filepath('other')");
$node->stop;
my $pages = contents($fork);
substr($pages, 24, 200, "\xff" x 200);
replace($fork, $pages);
$node->start;
like($node->messages('TABLE other'), qr/XX001/, 'a damaged metapage is an error');

replace(file_of('t', 'base', 1), undef);
is($node->messages('BEGIN; TRUNCATE t; ROLLBACK'), '', 'a damaged table can be truncated');

# With data checksums, the server warns of the page that it cannot read.
unlike($node->messages('BEGIN; DROP TABLE other; ROLLBACK'), qr/ERROR/, 'a drop can be undone');
like($node->messages('TABLE other'), qr/XX001/, 'and the damage still shows');
unlike($node->messages('DROP TABLE t, other'), qr/ERROR/, 'damaged tables can be dropped');
is($node->sql("SELECT count(*) FROM pg_class WHERE relname IN ('t', 'other')"), 0, 'and are gone');
$node->has_clean_log;
done_testing();
