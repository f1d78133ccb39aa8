# Says which kinds of thing a table or an index has stored in format version 2.  It goes by
# docs/format.md, not by the library, and decodes no chunk.
package Txtable::Kinds;

use strict;
use warnings;

use Exporter 'import';
use List::Util qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(kinds_in read_log);

my ($page_size, $payload_start, $no_block) = (8192, 40, 0xFFFFFFFF);

sub bits
{
	my ($name, $flags) = @_;
	return map { "$name $_" } grep { $flags & $_ } map { 1 << $_ } 0 .. 31;
}

sub pieces
{
	my ($size, $bytes) = @_;
	return unpack "(a$size)*", $bytes // '';
}

# Each is a tag, an argument and a body.
sub sections
{
	my ($bytes) = @_;
	my @sections;

	while (length $bytes)
	{
		my ($tag, $size, $argument) = unpack 'S x2 L q', substr($bytes, 0, 16, '');
		push @sections, [ $tag, $argument, substr($bytes, 0, $size, '') ];
	}
	return @sections;
}

sub kinds_in_metapage
{
	my ($payload) = @_;
	my ($state_flags, $layout_flags, $aggregates, $features, $sections) = unpack '@156 L @174 S @500 a1600 L @2112 a*', $payload;
	my @kinds = (bits('state flag', $state_flags), bits('layout flag', $layout_flags), bits('feature', $features));

	for (sections($sections))
	{
		my ($tag, undef, $body) = @$_;
		push @kinds, "section $tag";
		push @kinds, bits('hashed by type', unpack '@16 L', $body), bits('hashed as stored', unpack '@20 L', $body) if $tag == 1;
	}
	return @kinds, map { "aggregate $_" } uniq unpack 'C*', $aggregates;
}

sub kinds_of_delta
{
	my ($description) = @_;
	my ($least, $greatest, $flags) = unpack '@16 q q @55 C', $description;
	return !($flags & 8) ? 'unstamped delta' : $least < $greatest ? 'stamped versions' : ();
}

sub kinds_in_commit
{
	my ($body) = @_;
	my ($nfiles, $nlocks, $nrecords) = unpack '@24 L3', $body;
	my @kinds = map { kinds_of_delta($_) } pieces(56, substr $body, 40, 56 * $nfiles);
	my $at = 40 + 56 * $nfiles + 16 * $nlocks;

	for (1 .. $nrecords)
	{
		my ($size, $flags) = unpack '@24 L x2 C', substr($body, $at, 32);
		push @kinds, "tail record $flags";
		$at += $size;
	}
	return @kinds;
}

sub kinds_in_steps
{
	my ($steps, $undecided) = @_;
	my @kinds;

	for (sections($steps))
	{
		my ($tag, $argument, $body) = @$_;
		push @kinds, "step $tag";
		push @kinds, kinds_of_delta($body) if $tag == 1;
		push @kinds, map { unpack('@55 C', $_) & 2 ? 'base' : 'remembered deletes' } pieces(56, $body) if $tag == 3;
		$undecided->{ unpack 'q', $body } = 1 if $tag == 12;
		delete $undecided->{$argument} if $tag == 13 || $tag == 14;
	}
	return @kinds;
}

sub kinds_in_log
{
	my ($log) = @_;
	my (@kinds, %undecided);

	while (length $log)
	{
		my ($type, $size) = unpack 'x4 L Q', substr($log, 0, 32, '');
		my $body = substr($log, 0, $size, '');
		push @kinds, $type == 1 ? kinds_in_commit($body) : kinds_in_steps($body, \%undecided);
		push @kinds, 'checkpoint' if $type == 3;
	}
	return @kinds, %undecided ? 'undecided commit' : ();
}

# Of the flags of its records, only the greatest in the first row group shows.
sub kinds_in_file
{
	my ($path) = @_;
	my $bytes = slurp_file($path);
	my ($size, $version) = unpack 'L L', substr($bytes, -16);
	my $footer = substr $bytes, -$size, $size - 16;
	my (@kinds, %section);

	die "$path has format version $version" if $version != 2;
	while (length $footer)
	{
		my ($tag, $length) = unpack 'S x2 L', substr($footer, 0, 8, '');
		$section{$tag} = substr(substr($footer, 0, ($length + 7) & ~7, ''), 0, $length);
	}

	my @chunks = pieces(40, $section{2});
	my @columns = pieces(20, $section{3});
	my ($of_flags, $of_row_numbers) = map { $chunks[ unpack '@8 L', $_ ] } @columns[ 1, 3 ];
	for (@chunks)
	{
		my ($length, $flags, $encoding) = unpack '@4 L @14 C C', $_;
		push @kinds, 'encoding ' . ($encoding & 128 ? 5 : $encoding) if $length > 0 || !($flags & 1);
		push @kinds, 'zstd' if $flags & 2;
		push @kinds, "shared $encoding" if $flags & 32;
	}
	push @kinds, 'file record ' . unpack '@24 q', $of_flags;
	push @kinds, 'commit times' if unpack('@24 q', $of_row_numbers) > 1e14;
	push @kinds, 'dropped column' if grep { unpack('L', $_) == 0 } @columns;
	push @kinds, 'stripes' if uniq(map { unpack 'Q', $_ } pieces(40, $section{1})) > 1;
	push @kinds, 'key filters' if length($section{5} // '') > 16;
	push @kinds, 'filtered base' if $section{5} && $path =~ m{/base-[^/]*$};
	push @kinds, 'column filters' if $section{6};
	return @kinds;
}

# Returns the payload of a relation file's metapage, and all that its log keeps.
sub read_log
{
	my ($relation) = @_;
	my @pages = pieces($page_size, slurp_file($relation));
	my @payloads = map { substr $_, $payload_start, unpack('@12 S', $_) - $payload_start } @pages;
	my $metapage = $payloads[ unpack('@24 S', $pages[0]) == 0x7801 ? 0 : 1 ];
	my ($head, $block, $end) = unpack '@32 Q L @48 Q', $metapage;
	my $start = unpack '@32 Q', $pages[$block];
	my $log = '';

	for (; $block != $no_block && $start + length $log < $end; $block = unpack '@28 L', $pages[$block])
	{
		$log .= $payloads[$block];
	}
	return $metapage, substr $log, $head - $start, $end - $head;
}

# Takes a relation file and its database's directory of storages, and returns a set of names.
sub kinds_in
{
	my ($relation, $directory) = @_;
	my ($metapage, $log) = read_log($relation);

	return {
		map { $_ => 1 } kinds_in_metapage($metapage),
		kinds_in_log($log),
		map { kinds_in_file($_) } glob sprintf('%s/%016x/*', $directory, unpack '@136 Q', $metapage)
	};
}

1;
