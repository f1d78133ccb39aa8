# Runs the SQL of the manual's pages, each in one session of a new database.
#
# A plain code block that directly follows a block of SQL is what psql must print for it.  Any other block
# of SQL must raise no error or warning.  One that follows a line "<!-- Not run: why -->" is left out.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Txtable::Node;

my @pages = ('README.md', map { "docs/$_.md" } qw(tutorial migrating recipes tables merge-engines history streams ttl));
my $divider = '-- the next block --';

# Readers have the default settings, which the test servers change.
my $node = Txtable::Node->create('main', conf => [ "txtable.tail_limit = '256kB'", "txtable.naptime = '1s'" ]);

sub examples_of
{
	my ($page) = @_;
	my $text = slurp_file($page);
	my $fenced = qr/\n(.*?)^[ ]*```\n/ms;
	my @examples;

	while ($text =~ /(<!-- Not run:[^\n]*-->\n)?^[ ]*```sql$fenced(?:[ ]*```$fenced)?/mg)
	{
		next if defined $1;
		my %example = (sql => $2, shown => $3);
		$example{line} = 1 + (substr($text, 0, $-[0]) =~ tr/\n//);
		push @examples, \%example;
	}
	return @examples;
}

# What psql prints for each script, with messages in their place among the results.
sub outputs_of
{
	my ($database, @scripts) = @_;
	my $input = join '', map { "$_\\echo '$divider'\n" } @scripts;
	my $output;

	IPC::Run::run([ $node->installed_command('psql'), '-Xq', '-P', 'footer=off', '-d', $node->connstr($database) ],
		'<', \$input, '>&', \$output);
	return $output =~ /(.*?)^\Q$divider\E\n/msg;
}

sub trimmed
{
	my ($text) = @_;
	return $text =~ s/^ +| +$//mgr =~ s/\s+\z//r;
}

for my $page (@pages)
{
	my @examples = examples_of($page);
	my $database = $page =~ s/\W/_/gr;

	ok((grep { defined $_->{shown} } @examples), "$page shows results");
	$node->sql(qq(CREATE DATABASE "$database"));
	$node->sql('CREATE EXTENSION txtable', $database) if !grep { $_->{sql} =~ /^CREATE EXTENSION txtable/m } @examples;

	my @outputs = outputs_of($database, map { $_->{sql} } @examples);
	is(scalar @outputs, scalar @examples, "$page runs to its end");
	for my $example (@examples)
	{
		my $output = shift @outputs // last;
		my $name = "$page:$example->{line}";

		if (defined $example->{shown})
		{
			is(trimmed($output), trimmed($example->{shown}), "$name prints what it shows");
		}
		else
		{
			unlike($output, qr/^(?:ERROR|WARNING|invalid command)/m, "$name runs");
		}
	}
}

done_testing();
