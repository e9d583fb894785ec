#!/bin/bash
# Jobs that need more than one process: under mpirun, with a tiny /dev/shm, and across network
# namespaces with a rank killed or missing.
set -euo pipefail
xpu=${XPU:-$(realpath "${CARGO_TARGET_DIR:-target}/release/xpu")}
export XPU_COLLECTIVES_TIMEOUT=20 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
once=(bench collectives --iters 1 --set bytes=8,300KiB)

if [[ ${1:-} != --isolated ]]; then
    timeout 60 mpirun.openmpi --oversubscribe -n 2 "$xpu" "${once[@]}" --against mpi
    # The rest runs in namespaces of its own, which reach no other network and end with it.
    XPU=$xpu exec timeout 60 unshare --map-root-user --net --mount --pid --fork --kill-child \
        --mount-proc bash "$0" --isolated
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mount -t tmpfs -o size=4k none /dev/shm
"$xpu" collectives launch -n 3 -- "$xpu" bench collectives allreduce --iters 1 --set bytes=16MiB
[[ -z $(ls -A /dev/shm) ]]
mount -t tmpfs none /dev/shm

mount -t tmpfs none /run
ip link add switch type bridge
ip link set switch up
for rank in 0 1 2; do
    ip netns add "host$rank"
    ip link add "port$rank" type veth peer name eth0 netns "host$rank"
    ip link set "port$rank" master switch up
    ip -n "host$rank" address add "192.0.2.$((rank + 1))/24" dev eth0
    ip -n "host$rank" link set eth0 up
    ip -n "host$rank" link set lo up
done

# Starts a rank on each host with these arguments, and sets `ranks` to their process ids.
start() {
    ranks=()
    for rank in 0 1 2; do
        XPU_RANK=$rank XPU_SIZE=3 ip netns exec "host$rank" "$xpu" "$@" 2> "$scratch/$rank.log" &
        ranks+=($!)
    done
}

echo '{"ips": ["192.0.2.1", "192.0.2.2", "192.0.2.3"]}' > "$scratch/ranks.json"
XPU_RANK_FILE=$scratch/ranks.json start "${once[@]}" allreduce alltoall
for process in "${ranks[@]}"; do
    wait "$process" || { cat "$scratch"/*.log; exit 1; }
done

XPU_MEETING=192.0.2.1:5400 start -v bench collectives allreduce --time 50 --set bytes=1MiB
for _ in {1..200}; do
    grep -q 'allreduce on' "$scratch/0.log" && break
    sleep 0.1
done
kill -KILL "${ranks[1]}"
for rank in 0 2; do
    status=0
    wait "${ranks[rank]}" || status=$?
    cat "$scratch/$rank.log"
    [[ $status == 1 ]]
    grep -q 'rank 1 died' "$scratch/$rank.log"
done

# mpirun reaches the hosts through this in place of ssh. Rank 1 never starts MPI.
cat > "$scratch/enter" << 'END'
#!/bin/bash
host=host$((${1##*.} - 1))
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; ${*:2}"
END
chmod +x "$scratch/enter"
present=(env XPU_COLLECTIVES_TIMEOUT=3 "$xpu" "${once[@]}")
TMPDIR=$scratch ip netns exec host0 mpirun.openmpi \
    --mca plm_rsh_agent "$scratch/enter" --mca odls_base_sigkill_timeout 0 \
    --host 192.0.2.1,192.0.2.2,192.0.2.3 \
    -n 1 "${present[@]}" : -n 1 sleep 60 : -n 1 "${present[@]}" 2>&1 |
    tee "$scratch/mpi.log" || true
grep -q 'rank 1 did not join within 3 s' "$scratch/mpi.log"
