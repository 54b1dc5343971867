#!/bin/bash
# usage: network.sh HEAT COMMAND      as root
# Runs the heat solver over TCP on three hosts, which are network namespaces of this machine with host names of their
# own, joined by a bridge that leads nowhere else.
set -euo pipefail

# mpirun calls this script in place of ssh.
if [[ $1 == --enter ]]; then
    name=$H5CKPT_NETWORK-${2##*.}
    exec ip netns exec "$name" unshare --uts sh -c "hostname $name; ${*:3}"
fi

heat=$(readlink -f "$1") command=$(readlink -f "$2") script=$(readlink -f "$0")
export H5CKPT_NETWORK=h5ckpt-$$
subnet=10.213.0 folder=$(mktemp -d)

clean_up() {
    for host in 1 2 3 switch; do
        ip netns delete "$H5CKPT_NETWORK-$host" || true
    done
    rm -rf "$folder"
}
trap clean_up EXIT

switch=$H5CKPT_NETWORK-switch
ip netns add "$switch"
ip -n "$switch" link add bridge0 up type bridge
for host in 1 2 3; do
    name=$H5CKPT_NETWORK-$host
    ip netns add "$name"
    ip -n "$switch" link add "port$host" type veth peer name eth0 netns "$name"
    ip -n "$switch" link set "port$host" master bridge0 up
    ip -n "$name" address add "$subnet.$host/24" dev eth0
    ip -n "$name" link set eth0 up
    ip -n "$name" link set lo up
done

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_plm_rsh_agent="$script --enter" OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp
export OMPI_MCA_btl_tcp_if_include=eth0 OMPI_MCA_oob_tcp_if_include=eth0 HWLOC_COMPONENTS=-opencl,-gl

# solve HOSTS DIR LAST_STEP
solve() {
    timeout 120 ip netns exec "$H5CKPT_NETWORK-1" mpirun --bind-to none --host "$1" "$heat" "$folder/$2" "$3" </dev/null
}

solve "$subnet.1:2,$subnet.2,$subnet.3" broken 161
solve "$subnet.1,$subnet.2,$subnet.3" broken 300
solve "$subnet.1" unbroken 300
"$command" verify "$folder/broken"
"$command" diff "$folder/broken" "$folder/unbroken"
for host in 2 3; do
    # The ghost cells alone are 280 bytes or more for each step.
    (($(ip netns exec "$H5CKPT_NETWORK-$host" cat /sys/class/net/eth0/statistics/tx_bytes) > 300 * 280))
done
