# A small table's main fork on a stopped server, to be changed as a later release might change it.
# docs/format.md has the bytes.  The server must not check page checksums.
package Txtable::Fork;

use strict;
use warnings;

use Carp;
use Exporter 'import';
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

our @EXPORT_OK = qw(crc32c section);

my ($page_size, $payload_start, $state_size, $layout_size) = (8192, 40, 160, 1932);
my $payload_size = $page_size - $payload_start;
my $rest_start = $payload_start + $state_size + 8;
my %ring_end = (log => 48, history => 80);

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

sub section
{
	my ($tag, $body) = @_;
	return pack('S S L q', $tag, 9999, length $body, 7) . $body;
}

sub load
{
	my ($class, $path) = @_;
	return bless { path => $path, bytes => slurp_file($path) }, $class;
}

sub save
{
	my ($self) = @_;
	my $end = $self->get(12, 'S');

	$self->put($rest_start - 8, 'L L',
		crc32c(substr $self->{bytes}, $payload_start, $state_size),
		crc32c(substr $self->{bytes}, $rest_start, $end - $rest_start));
	unlink $self->{path};
	append_to_file($self->{path}, $self->{bytes});
	return;
}

sub get
{
	my ($self, $at, $template) = @_;
	return unpack $template, substr $self->{bytes}, $at;
}

sub put
{
	my ($self, $at, $template, @values) = @_;
	my $new = pack $template, @values;
	substr($self->{bytes}, $at, length $new, $new);
	return $self;
}

sub version { my ($self) = @_; return scalar $self->get(26, 'S'); }
sub set_version { my ($self, $version) = @_; return $self->put(26, 'S', $version); }

# To read, to write and optional.
sub features { my ($self) = @_; return $self->get($rest_start + $layout_size, 'L3'); }
sub set_features { my ($self, @flags) = @_; return $self->put($rest_start + $layout_size, 'L3', @flags); }

sub add_to_metapage
{
	my ($self, $section) = @_;
	my $end = $self->get(12, 'S');
	return $self->put($end, 'a*', $section)->put(12, 'S', $end + length $section);
}

sub add_entry
{
	my ($self, $ring, $type, $body, $argument, $time) = @_;
	my $fields = pack 'L Q q q', $type, length $body, $argument // 0, $time // 0;
	my $entry = pack('L', crc32c($body . $fields)) . $fields . $body;
	my ($offset, $block) = $self->get($payload_start + $ring_end{$ring}, 'Q L');
	my $at = $payload_start + $offset % $payload_size;

	croak "the entry does not fit in the $ring ring's last page"
	  if $block == 0xFFFFFFFF || $at + length $entry >= $page_size;
	$self->put($block * $page_size + $at, 'a*', $entry);
	$self->put($block * $page_size + 12, 'S', $at + length $entry);
	return $self->put($payload_start + $ring_end{$ring}, 'Q', $offset + length $entry);
}

# Lists a delta of version 1 in the first bucket, which has one row and no file.
sub add_delta
{
	my ($self, %file) = @_;
	my $description = pack 'Q Q q4 L S C C', 0xFF, 0, 1, 1, 1, $file{bytes}, 0, 0, 2, 8;

	return $self->add_entry('log', 2, pack('S S L q', 1, 0, length $description, 0) . $description);
}

# A commit of nothing but these sections.
sub add_commit
{
	my ($self, $xid, $sections) = @_;
	my ($version, $time, $tail_bytes) = $self->get($payload_start, 'q3');
	my $body = pack('Q x32', $xid) . $sections;

	$self->put($payload_start, 'q3', $version + 1, $time + 1, $tail_bytes + 32 + length $body);
	return $self->add_entry('log', 1, $body, $version + 1, $time + 1);
}

1;
