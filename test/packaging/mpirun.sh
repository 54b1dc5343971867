#!/bin/sh
# Runs a command on two ranks of this machine, whoever the user is and however few its cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export HWLOC_COMPONENTS=-opencl,-gl
# Open MPI does not free all that it allocates.
export ASAN_OPTIONS=detect_leaks=0
exec mpirun --oversubscribe -n 2 "$@"
