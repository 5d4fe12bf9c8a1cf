# shellcheck shell=bash
# The cluster's daemons, in the order in which they depend on each other.

run_sql() {
    mariadb --no-defaults --socket="$STATE/db/mariadb.sock" -uroot <<<"$1"
}

start_database() {
    local defaults=--defaults-file=$STATE/etc/my.cnf
    local log=$STATE/log/db-install.log
    local password
    if [[ ! -d $STATE/db/data/mysql ]]; then
        mariadb-install-db "$defaults" --user=slurm --skip-test-db >"$log" 2>&1 ||
            die "database creation failed; see $log"
    fi
    start_daemon mariadbd slurm mariadbd "$defaults"
    wait_for 30 MariaDB run_sql 'select 1'
    password=$(<"$STATE/keys/db.password")
    run_sql "create user if not exists slurm@'127.0.0.1' identified by '$password'"
    run_sql "grant all on slurm_acct_db.* to slurm@'127.0.0.1'"
}

nodes_ready() {
    local ready
    ready=$(sinfo -hN -o '%N %T' | sort -u | grep -cE ' (idle|mixed|allocated|completing)$')
    ((ready == ${#NODES[@]}))
}

start_services() {
    local node
    start_daemon munged munge munged -F \
        --socket="$STATE/munge/socket" \
        --key-file="$STATE/munge/munge.key" \
        --pid-file="$STATE/munge/pid" \
        --seed-file="$STATE/munge/seed"
    mkdir -p /run/sshd
    start_daemon sshd root /usr/sbin/sshd -D -e -f "$STATE/etc/sshd_config"
    start_database
    wait_for 10 munge munge -n -S "$STATE/munge/socket"

    start_daemon slurmdbd slurm slurmdbd -D
    wait_for_port 60 slurmdbd
    make_slurm_accounts >>"$STATE/log/accounts.log"

    start_daemon slurmctld slurm slurmctld -D
    wait_for_port 30 slurmctld
    for node in "${NODES[@]}"; do
        start_daemon "slurmd-$node" root slurmd -D -N "$node"
    done
    for node in "${NODES[@]}"; do
        wait_for_port 30 "slurmd-$node"
    done
    wait_for_port 30 sshd
    wait_for 60 "the nodes" nodes_ready
}

jobs_running() {
    [[ -n $(squeue -h -t RUNNING,COMPLETING,SUSPENDED -o %i 2>/dev/null) ]]
}

cancel_all_jobs() {
    local user
    local deadline=$((SECONDS + 20))
    for user in "${USERS[@]}"; do
        timeout 10 scancel -u "$user" 2>/dev/null || true
    done
    while jobs_running && ((SECONDS < deadline)); do
        sleep 0.2
    done
}

stop_services() {
    # Logins already open end when their clients disconnect.
    stop_daemons sshd
    if daemon_alive slurmctld; then
        cancel_all_jobs
    fi
    stop_daemons "${NODE_DAEMONS[@]}" slurmctld
    stop_daemons slurmdbd
    stop_daemons mariadbd munged
}

remove_node_cgroups() {
    local node
    for node in "${NODES[@]}"; do
        find /sys/fs/cgroup/*/"slurm_$node" -depth -type d -exec rmdir {} + 2>/dev/null || true
    done
}
