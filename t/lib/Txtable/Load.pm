# Seeded clients that write to the twins and maintain t, and remember which commits were
# acknowledged.  Each client ends by itself after a bounded number of transactions.
package Txtable::Load;

use strict;
use warnings;

use Test::More;

my @lanes = (1, 2, 3);
my $transactions = 3000;

sub writer_script
{
	my ($lane, $first) = @_;
	my $script = '';

	for my $seed ($first .. $first + $transactions - 1)
	{
		my $change = "SELECT change($seed, " . (rand() < 0.15 ? 300 : 8) . ", $lane) \\g /dev/null\n";
		my $undone = "SELECT change(-$seed, 300, $lane) \\g /dev/null\n";
		my $dice = rand;

		$script .= "BEGIN; $undone ROLLBACK;\n" if $dice < 0.05;
		$change .= "SAVEPOINT s; $undone ROLLBACK TO s;\n" if $dice > 0.95;
		$script .= "BEGIN; $change INSERT INTO progress VALUES ($lane, $seed); COMMIT;\n";
		$script .= "\\echo $seed\n";
	}
	return $script;
}

sub maintenance_script
{
	my @calls = qw(flush flush cluster cluster compact expire);
	return join '',
	  map { "SELECT txtable.$calls[rand @calls]('t'), pg_sleep(0.02);\n" } 1 .. $transactions;
}

# Returns once every writer has committed.
sub start
{
	my ($class, $node, $seed) = @_;
	my $first = $seed * $transactions;
	my $self = bless { node => $node, first => $first }, $class;

	$node->sql(<<~'END');
		SET client_min_messages = warning;
		CREATE TABLE IF NOT EXISTS progress (lane int PRIMARY KEY, seed int) USING txtable;
		END
	srand $seed;
	$self->{writers} = { map { $_ => $node->spawn(writer_script($_, $first)) } @lanes };
	$self->{maintenance} = $node->spawn(maintenance_script());
	$self->wait_for_commits(1);
	return $self;
}

# Waits until each writer has had this many more commits acknowledged.
sub wait_for_commits
{
	my ($self, $count) = @_;

	for my $writer (values %{ $self->{writers} })
	{
		$writer->{harness}->pump_nb;
		$writer->{goal} = $count + $writer->{stdout} =~ tr/\n//;
	}
	for my $writer (values %{ $self->{writers} })
	{
		$self->{node}->eventually(
			'commits',
			sub {
				die "a writer ended: $writer->{stderr}" unless $writer->{harness}->pumpable;
				$writer->{harness}->pump_nb;
				return $writer->{stdout} =~ tr/\n// >= $writer->{goal};
			});
	}
	return;
}

sub jobs
{
	my ($self) = @_;
	return (values %{ $self->{writers} }, $self->{maintenance});
}

# After the server has gone: collects the clients, and tests that they met no other error.
sub finish
{
	my ($self) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$_->{harness}->finish for $self->jobs;
	return is(join('', map { $_->{stderr} =~ /(ERROR: .*)/g } $self->jobs),
		'', 'the clients met no error');
}

sub stop
{
	my ($self) = @_;
	$self->{node}->end_jobs($self->jobs);
	return $self->finish;
}

# Tests that the node has each writer's last acknowledged commit, and at most one after it.
sub is_acknowledged
{
	my ($self, $node, $name) = @_;
	my %stored = split /[|\n]/, $node->sql('TABLE progress');
	my @wrong;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	for my $lane (@lanes)
	{
		my ($acknowledged) = $self->{writers}{$lane}{stdout} =~ /(\d+)\n\z/;
		my $ahead = ($stored{$lane} // 0) - $acknowledged;
		push @wrong, "lane $lane is off by $ahead" if $ahead != 0 && $ahead != 1;
	}
	return is("@wrong", '', "$name: no acknowledged commit is lost");
}

1;
