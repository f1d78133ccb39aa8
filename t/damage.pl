# Damaged files give an error that names table and file, never a wrong row or a crash.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ 'txtable.max_workers = 0', 'autovacuum = off', 'txtable.chunk_cache = 0' ]);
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

sub footer_of
{
	my ($contents) = @_;
	return substr $contents, -16 - unpack('V', substr $contents, -16), -16;
}

# The trailer is the footer's size, the format version, a checksum of all that, and a magic number.
sub with_footer
{
	my ($contents, $footer, $version) = @_;
	my $checked = $footer . pack 'VV', length $footer, $version;

	return substr($contents, 0, -16 - length footer_of($contents))
	  . $checked . pack('V', crc32c($checked)) . substr $contents, -4;
}

sub from_the_future
{
	my ($contents) = @_;
	return with_footer($contents, footer_of($contents), 3);
}

# Where the section of this tag starts in the footer, after its head, and its size.
sub find_section
{
	my ($footer, $wanted) = @_;

	for (my $at = 16; $at < length $footer;)
	{
		my ($tag, undef, $size) = unpack 'vvV', substr $footer, $at;
		return ($at + 8, $size) if $tag == $wanted;
		$at += 8 + $size + -$size % 8;
	}
	die "no section $wanted";
}

# The manifest knows the file's size, so the new section takes the place of the filters of keys.
sub with_unknown_section
{
	my ($contents, $flags) = @_;
	my $footer = footer_of($contents);
	my ($at) = find_section($footer, 5);

	substr($footer, $at - 8, 4, pack 'vv', 999, $flags);
	return with_footer($contents, $footer, 2);
}

# Changes the first byte of the chunk at this offset in the first stripe, and mends the checksums.
sub with_chunk_byte
{
	my ($contents, $offset, $byte) = @_;
	my $footer = footer_of($contents);
	my $stripe = unpack 'Q<', substr $footer, (find_section($footer, 1))[0];
	my ($start, $size) = find_section($footer, 2);

	substr($contents, $offset, 1, chr $byte);
	for (my $at = $start; $at < $start + $size; $at += 40)
	{
		my ($from, $length) = unpack 'VV', substr $footer, $at;
		substr($footer, $at + 8, 4, pack 'V', crc32c(substr $contents, $offset, $length))
		  if $stripe + $from == $offset && $length > 0;
	}
	return with_footer($contents, $footer, 2);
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
		qr/0A000.*format version 3/);

	# The trailer and the footer are small, so they get flips of their own.
	for (1 .. ($ENV{TXTABLE_LONG} ? 200 : 5))
	{
		check_damage("$kind file, bit $_", $path, flip_bit($good, $_))
		  for map { $bits - 1 - int rand $_ } 128, 2000, $bits;
	}
}

# What a later release may add.
my $delta = file_of('t', 'delta', 0);
my $sound = contents($delta);
check_damage('an unknown required section', $delta, with_unknown_section($sound, 1),
	qr/0A000.*required section 999.*Install/s);
replace($delta, with_unknown_section($sound, 0));
$node->is_sound('with an unknown section that may be skipped');
replace($delta, $sound);

my $key_chunk = $node->sql("SELECT file_offset FROM txtable.chunks('t') "
	  . "WHERE path = '$delta' AND attname = 'k' AND row_group = 0 AND NOT compressed");
check_damage('an unknown encoding', $delta, with_chunk_byte($sound, $key_chunk, 99),
	qr/0A000.*encoding 99.*Install/s);

my %originals = map { $_ => contents($_) } map { file_of('t', 'base', $_) } 0, 1;
replace($_, from_the_future($originals{$_})) for keys %originals;
is($node->sql("SELECT count(*) FROM txtable.verify('t') WHERE problem ~ 'format version 3'"),
	2, 'verify goes on past a file of a newer format');
replace($_, $originals{$_}) for keys %originals;
$node->is_sound('with the files put back');

# A scan reads chunks ahead, but checks each only when it needs it.  Shared tables are checked too.
$node->sql(<<~'END');
	CREATE TABLE striped (k int PRIMARY KEY, v text) USING txtable WITH (buckets = 1);
	INSERT INTO striped SELECT k, md5((hashint4(k) % 50)::text) FROM generate_series(0, 8 * 2048 - 1) k;
	ANALYZE striped; -- or planning would sample it
	END
my $striped = file_of('striped', 'delta', 0);
my $whole = contents($striped);
my $fourth = $node->sql("SELECT file_offset FROM txtable.chunks('striped') WHERE attname = 'v' AND row_group = 3");
my $table = unpack 'Q<', substr footer_of($whole), (find_section(footer_of($whole), 7))[0];
my $scan = 'SELECT count(DISTINCT v) FROM striped WHERE k <';

replace($striped, flip_bit($whole, 8 * $fourth + 100));
is($node->messages("$scan 3 * 2048"), '', 'damage in a chunk that is only read ahead does no harm');
like($node->messages("$scan 4 * 2048"), qr/XX001.*row group 3/, 'until the scan comes to it');
replace($striped, flip_bit($whole, 8 * $table + 100));
like($node->messages($_), qr/XX001.*shared table/, "a damaged dictionary is an error: $_")
  for "$scan 4 * 2048", 'SELECT v FROM striped WHERE k = 5000';
like($node->sql("SELECT problem FROM txtable.verify('striped')"), qr/shared table/, 'verify finds it');
$node->sql('DROP TABLE striped');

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
$node->sql($_)
  for 'CREATE TABLE followed (k int PRIMARY KEY) USING txtable',
  "SELECT txtable.create_stream('followed', 'early')", 'INSERT INTO followed VALUES (1)',
  "SELECT txtable.create_stream('followed', 'late')", 'INSERT INTO followed VALUES (2)';
my @forks = map { $node->sql("SELECT pg_relation_filepath('$_')") } qw(other followed);
$node->stop;
for my $fork (@forks)
{
	my $pages = contents($fork);
	substr($pages, 24, 200, "\xff" x 200);
	replace($fork, $pages);
}
$node->start;
like($node->messages('TABLE other'), qr/XX001/, 'a damaged metapage is an error');

like(
	$node->messages('TRUNCATE followed'),
	qr/starts afresh, which drops any tags and breaks streams "early", "late"/,
	'TRUNCATE gets past it, and warns');
$node->sql("INSERT INTO followed VALUES ($_)") for 3, 4;
is($node->sql('SELECT sum(k) FROM followed'), 7, 'the table works again');
like($node->messages("SELECT * FROM txtable.read_stream(NULL::followed, '$_')"),
	qr/55000/, "stream $_ skips nothing")
  for qw(early late);
like($node->messages('SELECT * FROM txtable.changes(NULL::followed, 2, 3)'),
	qr/ERROR/, 'nor does a reader that keeps its own place');

replace(file_of('t', 'base', 1), undef);
is($node->messages('BEGIN; TRUNCATE t; ROLLBACK'), '', 'a damaged table can be truncated');

# With data checksums, the server warns of the page that it cannot read.
unlike($node->messages('BEGIN; DROP TABLE other; ROLLBACK'), qr/ERROR/, 'a drop can be undone');
like($node->messages('TABLE other'), qr/XX001/, 'and the damage still shows');
unlike($node->messages('DROP TABLE t, other'), qr/ERROR/, 'damaged tables can be dropped');
is($node->sql("SELECT count(*) FROM pg_class WHERE relname IN ('t', 'other')"), 0, 'and are gone');
$node->has_clean_log;
done_testing();
