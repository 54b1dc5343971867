#!/bin/sh
# usage: kill_one.sh RANK SECONDS HEAT DIR
# Runs the solver as one rank of mpirun's. That rank is killed that long after a new step has shown in DIR.
victim=$1 delay=$2 heat=$3 folder=$4
[ "$OMPI_COMM_WORLD_RANK" = "$victim" ] || exec "$heat" "$folder" 1000000000
before=$(echo "$folder"/ckpt-*.h5)
"$heat" "$folder" 1000000000 &
while [ "$(echo "$folder"/ckpt-*.h5)" = "$before" ]; do
    kill -0 $! || exit 1
    sleep 0.01
done
sleep "$delay"
kill -KILL $!
wait $!
