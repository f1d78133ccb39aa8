# Makes txtable the default access method of every server that a TAP test creates.
package TxtableByDefault;

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Cluster;

my $init = \&PostgreSQL::Test::Cluster::init;

no warnings 'redefine';    ## no critic (ProhibitNoWarnings)
*PostgreSQL::Test::Cluster::init = sub {
	my ($self, @parameters) = @_;

	$init->($self, @parameters);
	$self->append_conf('postgresql.conf', "shared_preload_libraries = 'txtable'\nmax_worker_processes = 16");
	for my $database (qw(template1 postgres))
	{
		IPC::Run::run([ qw(postgres --single -c exit_on_error=on -D), $self->data_dir, $database ],
			'<', \"CREATE EXTENSION txtable\n", '>', \my $output)
		  or die "could not create the extension in $database";
	}
	$self->append_conf('postgresql.conf',
		"default_table_access_method = txtable\ntxtable.default_merge_engine = strict\n$ENV{SETTING}");
	return;
};

1;
