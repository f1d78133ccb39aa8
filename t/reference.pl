# docs/reference.md names all that the extension has, and the manual names nothing that it lacks.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main');
my $reference = slurp_file('docs/reference.md');

sub list_of
{
	my ($query) = @_;
	return split /\n/, $node->sql($query);
}

# Tests that each name is in the text, between the two patterns.
sub names_each
{
	my ($what, $text, $before, $after, @names) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @missing = @names ? grep { $text !~ /$before\Q$_\E$after/m } @names : 'none was found';
	return is("@missing", '', "the reference has $what");
}

sub section
{
	my ($heading) = @_;
	my ($level) = $heading =~ /^(#+)/;
	return $reference =~ /^\Q$heading\E\n(.*?)(?:^$level |\z)/ms ? $1 : '';
}

my $ours = "'txtable'::regnamespace";
my @functions = list_of("SELECT DISTINCT 'txtable.' || proname FROM pg_proc WHERE pronamespace = $ours");
my @views = list_of("SELECT oid::regclass FROM pg_class WHERE relnamespace = $ours AND relkind = 'v'");
my @tables = list_of("SELECT oid::regclass FROM pg_class WHERE relnamespace = $ours AND relkind = 'r'");
my @settings = list_of("SELECT name FROM pg_settings WHERE name LIKE 'txtable.%'");
my ($options) = $node->messages('CREATE TABLE t (k int) USING txtable WITH (unknown = 1)') =~ /table are (.*)\./;

names_each('every function and table', section('## Functions'), '`', '[`(]', @functions, @tables);
names_each('every view', section('## Views'), '^### `', '`', @views);
names_each('every setting', section('## Settings'), '^\| `', '` \|', @settings);
names_each('every option', section('## Table options'), '^\| [^|]*`', '`', split /, (?:and )?| and /, $options // '');

names_each("every column of $_", section("### `$_`"), '`', '`',
	list_of("SELECT attname FROM pg_attribute WHERE attrelid = '$_'::regclass"))
  for @views;
names_each('every column that a function returns', $reference, '`', '`', list_of(<<~"END"));
	SELECT DISTINCT name FROM pg_proc, unnest(proargnames, proargmodes) a (name, mode)
	WHERE pronamespace = $ours AND mode IN ('t', 'o')
	END

my %known = map { $_ => 1 } @functions, @views, @tables, @settings;
for my $page ('README.md', glob 'docs/*.md')
{
	# Not the names of files, such as txtable.so.
	my @unknown = grep { !$known{$_} } slurp_file($page) =~ /\b(txtable\.(?!(?:c|so|control)\b)\w+)/g;
	is("@unknown", '', "$page names only what exists");
}

done_testing();
