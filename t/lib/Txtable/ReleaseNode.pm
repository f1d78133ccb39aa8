# A test server that runs either release 1.0, from TXTABLE_RELEASE_BINDIR, or this tree's code.
package Txtable::ReleaseNode;

use strict;
use warnings;

use parent 'Txtable::Node';

use File::Basename;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $release = $ENV{TXTABLE_RELEASE_BINDIR};

# Makes and starts a server on release 1.0, or skips the test if there is none.
sub create
{
	my ($class, $name, %params) = @_;

	plan skip_all => 'release 1.0 is built from git history, which this tree lacks' unless $release;
	return $class->SUPER::create($name, %params, install_path => dirname($release));
}

# These two take effect at the next start, as installing a package does.
sub install_release
{
	my ($self) = @_;
	$self->{_install_path} = dirname($release);
	return;
}

sub install_this_code
{
	my ($self) = @_;
	delete $self->{_install_path};
	return;
}

sub extension_version
{
	my ($self) = @_;
	return $self->sql("SELECT extversion FROM pg_extension WHERE extname = 'txtable'");
}

# Creates and loads the tables that every_kind.sql describes.
sub create_every_kind
{
	my ($self) = @_;
	$self->sql(slurp_file("$Txtable::Node::lib/$_.sql")) for qw(every_kind every_kind_checks);
	return;
}

# Writes to each of them, and leaves it with history, a tag, a base, all kinds of delta and a tail.
sub reach_every_state
{
	my ($self, $seed) = @_;
	$self->sql(<<~"END");
		CALL change_all($seed + 1, 150);
		CALL maintain_all('compact');
		CALL tag_all('tag $seed');
		CALL change_all($seed + 2, 150);
		CALL change_all($seed + 3, 4);
		CALL maintain_all('cluster');
		CALL maintain_all('expire');
		CALL change_all($seed + 4, 4);
		CALL maintain_all('flush');
		CALL change_all($seed + 5, 150);
		CALL change_all($seed + 6, 4);
		END
	return;
}

# Tests that each of them answers as its twin does and did, and that txtable.verify finds nothing.
sub every_kind_is_sound
{
	my ($self, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($self->sql('TABLE problems'), '', "$name: every kind of table is sound");
}

1;
