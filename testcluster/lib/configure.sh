# shellcheck shell=bash
# Fills the state directory from the templates in etc/.

# The value of each @NAME@ that a template may use.
declare -A PLACEHOLDERS

# render TEMPLATE DESTINATION [OPTIONS FOR install...]
render() {
    local template=$1
    local destination=$2
    local text name
    shift 2
    text=$(<"$SOURCE_DIR/etc/$template")
    for name in "${!PLACEHOLDERS[@]}"; do
        text=${text//"@$name@"/"${PLACEHOLDERS[$name]}"}
    done
    if [[ $text =~ @[A-Z][A-Z0-9_]*@ ]]; then
        die "etc/$template uses the unknown placeholder ${BASH_REMATCH[0]}"
    fi
    install -m 644 "$@" /dev/stdin "$destination" <<<"$text"
}

set_placeholders() {
    PLACEHOLDERS=(
        [STATE]=$STATE
        [HOST]=$(hostname -s)
        [USERS]=${USERS[*]}
        [EULER_UID]=$(id -u "$EULER_USER")
        [MIN_JOB_AGE]=${TESTCLUSTER_MIN_JOB_AGE:-300}
        [DB_PASSWORD]=$(<"$STATE/keys/db.password")
        [HOST_KEY]=$(cut -d' ' -f1,2 "$STATE/etc/ssh_host_ed25519_key.pub")
        [SSH_PORT]=$(port_of sshd)
        [DB_PORT]=$(port_of mariadbd)
        [SLURMCTLD_PORT]=$(port_of slurmctld)
        [SLURMDBD_PORT]=$(port_of slurmdbd)
        [EU_C1_PORT]=$(port_of slurmd-eu-c1)
        [EU_G1_PORT]=$(port_of slurmd-eu-g1)
        [EU_G2_PORT]=$(port_of slurmd-eu-g2)
        [EU_G3_PORT]=$(port_of slurmd-eu-g3)
        [SRUN_PORTS]=$((PORT_BASE + 100))-$((PORT_BASE + 299))
    )
}

make_daemon_folders() {
    local node
    install -d -o munge -g munge -m 755 "$STATE/munge"
    install -d -o slurm -g slurm -m 755 "$STATE/ctld"
    install -d -o slurm -g slurm -m 700 "$STATE/db"
    for node in "${NODES[@]}"; do
        mkdir -p "$STATE/spool/$node"
        install -d -m 1777 "$STATE/local/$node"
    done
}

make_daemon_secrets() {
    if [[ ! -e $STATE/munge/munge.key ]]; then
        head -c 128 /dev/urandom |
            install -o munge -g munge -m 600 /dev/stdin "$STATE/munge/munge.key"
    fi
    if [[ ! -e $STATE/keys/db.password ]]; then
        od -An -N12 -tx1 /dev/urandom | tr -d ' ' |
            install -m 600 /dev/stdin "$STATE/keys/db.password"
    fi
    if [[ ! -e $STATE/etc/ssh_host_ed25519_key ]]; then
        ssh-keygen -q -t ed25519 -N '' -C '' -f "$STATE/etc/ssh_host_ed25519_key"
    fi
}

# make_gpu_devices NODE COUNT
# Slurm sets CUDA_VISIBLE_DEVICES only for device files, so these are copies of /dev/null.
make_gpu_devices() {
    local folder=$STATE/dev/$1
    local count=$2
    local index
    mkdir -p "$folder"
    for ((index = 0; index < count; index++)); do
        [[ -e $folder/nvidia$index ]] || mknod -m 666 "$folder/nvidia$index" c 1 3
    done
}

# Kernel memory limits need cgroup v1: Slurm 22.05 drives v2 only through systemd.
cgroups_usable() {
    [[ ${TESTCLUSTER_CGROUPS:-auto} != off ]] &&
        [[ -w /sys/fs/cgroup/memory/tasks && -w /sys/fs/cgroup/freezer/tasks ]]
}

configure_slurm() {
    local etc=$STATE/etc
    local file
    for file in slurm.conf gres.conf cgroup.conf job_submit.lua cli_filter.lua; do
        render "$file" "$etc/$file"
    done
    render epilog "$etc/epilog" -m 755
    render task-prolog "$etc/task-prolog" -m 755
    render slurmdbd.conf "$etc/slurmdbd.conf" -o slurm -g slurm -m 600
    render my.cnf "$etc/my.cnf"
    [[ -s $etc/extra.conf ]] || render extra.conf "$etc/extra.conf"

    if cgroups_usable; then
        render limits-cgroup.conf "$etc/limits.conf"
        echo "cgroup v1" >"$etc/memory-limits"
    else
        render limits-polling.conf "$etc/limits.conf"
        echo "polling" >"$etc/memory-limits"
    fi
}

configure_logins() {
    render sshd_config "$STATE/etc/sshd_config"
    render ssh_config "$STATE/ssh_config"
    render known_hosts "$STATE/known_hosts"
    render env "$STATE/env"
    render profile "$LOGIN_PROFILE"

    # The checkout's own modes may be too strict for the cluster's users.
    cp -RT --no-preserve=mode "$SOURCE_DIR/etc/modules" /cluster/software/modules
}

configure() {
    make_daemon_folders
    make_daemon_secrets

    # The counts match the device ranges in etc/gres.conf.
    make_gpu_devices eu-g1 6
    make_gpu_devices eu-g2 2
    make_gpu_devices eu-g3 2

    set_placeholders
    configure_slurm
    configure_logins
}
