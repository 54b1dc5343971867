# Shared by the suites that look at files on disk.
on_disk_support = files('../support/compare.c', '../support/sample.c')

suites += {'storage': files('access.c', 'elsewhere.c', 'publish.c') + on_disk_support}
suites += {'flaky': files('flaky.c') + on_disk_support}
suites += {'rereads': files('rereads.c', '../foreign/torch/craft.c') + on_disk_support}
