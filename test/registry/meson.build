# Replacing a checkpoint ends in the publisher, so one suite has both.
suites += {'storage': suites['storage'] + files('replace.c')}
suites += {'left_out': files('left_out.c')}
