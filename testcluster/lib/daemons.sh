# shellcheck shell=bash
# Starting, finding and stopping daemons without an init system.

# A pid file holds the pid, its start time and the boot id, so that a reused
# pid is never taken for one of the cluster's daemons.
process_identity() {
    local pid=$1
    local stat fields
    stat=$(cat "/proc/$pid/stat" 2>/dev/null) || return 1

    # The command name may hold spaces, so count the fields from its closing bracket.
    read -ra fields <<<"${stat##*) }"
    local run_state=${fields[0]}
    local start_time=${fields[19]}
    [[ $run_state != Z ]] || return 1
    echo "$pid $start_time $(</proc/sys/kernel/random/boot_id)"
}

daemon_pid() {
    cut -d' ' -f1 "$STATE/pids/$1.pid"
}

daemon_alive() {
    local pid_file=$STATE/pids/$1.pid
    [[ -s $pid_file ]] || return 1
    [[ $(process_identity "$(daemon_pid "$1")") == "$(<"$pid_file")" ]]
}

any_daemon_alive() {
    local daemon
    for daemon in "${DAEMONS[@]}"; do
        if daemon_alive "$daemon"; then
            return 0
        fi
    done
    return 1
}

# start_daemon NAME USER COMMAND...   (COMMAND must stay in the foreground)
start_daemon() {
    local daemon=$1
    local user=$2
    local log=$STATE/log/$daemon.log
    shift 2
    if daemon_alive "$daemon"; then
        return
    fi

    # Descriptor 9 is the state lock, which a daemon would otherwise hold for ever.
    (
        cd /
        exec setsid env -i PATH="$PATH" SLURM_CONF="$SLURM_CONF" \
            setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"
    ) </dev/null >>"$log" 2>&1 9>&- &
    process_identity $! >"$STATE/pids/$daemon.pid" || die "$daemon exited at once; see $log"
}

# stop_daemons NAME...   (all are signalled first, so that they shut down side by side)
stop_daemons() {
    local daemon
    local deadline=$((SECONDS + 20))
    for daemon in "$@"; do
        if daemon_alive "$daemon"; then
            kill "$(daemon_pid "$daemon")"
        fi
    done
    for daemon in "$@"; do
        while daemon_alive "$daemon"; do
            if ((SECONDS >= deadline)); then
                kill -KILL "$(daemon_pid "$daemon")" 2>/dev/null || true
            fi
            sleep 0.05
        done
        rm -f "$STATE/pids/$daemon.pid"
    done
}

port_listening() {
    [[ -n $(ss -Hltn "sport = :$1") ]]
}

# wait_for_port SECONDS NAME
wait_for_port() {
    wait_for "$1" "$2" port_listening "$(port_of "$2")"
}

check_ports_free() {
    local daemon port
    for daemon in "${!PORT_OFFSET[@]}"; do
        port=$(port_of "$daemon")
        if port_listening "$port"; then
            die "port $port is taken"
        fi
    done
}
