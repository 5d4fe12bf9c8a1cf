# shellcheck shell=bash
# What the cluster consists of, and helpers that every other file uses.
# shellcheck disable=SC2034  # The other files read these variables.

STATE_POINTER=/run/testcluster.dir
LOGIN_PROFILE=/etc/profile.d/testcluster.sh

USERS=(alice bob carol dave)
# The default Slurm account of each user, which is also their Unix group.
declare -A ACCOUNT_OF=([alice]=lab [bob]=lab [carol]=other [dave]=es_lab)
# Tests that run side by side each have an alice of their own.
for twin in alice{0..7}; do
    USERS+=("$twin")
    ACCOUNT_OF[$twin]=lab
done
for ((number = 0; number < ${TESTCLUSTER_CROWD:-0}; number++)); do
    USERS+=("member$number")
    ACCOUNT_OF[member$number]=lab
done
# The user whose submissions follow Euler's rules.
EULER_USER=dave

NODES=(eu-c1 eu-g1 eu-g2 eu-g3)
NODE_DAEMONS=("${NODES[@]/#/slurmd-}")
DAEMONS=(munged mariadbd slurmdbd slurmctld "${NODE_DAEMONS[@]}" sshd)

PORT_BASE=${TESTCLUSTER_PORT_BASE:-22200}
declare -A PORT_OFFSET=(
    [mariadbd]=6
    [slurmctld]=17
    [slurmdbd]=19
    [sshd]=22
    [slurmd-eu-c1]=31
    [slurmd-eu-g1]=32
    [slurmd-eu-g2]=33
    [slurmd-eu-g3]=34
)

port_of() {
    echo $((PORT_BASE + ${PORT_OFFSET[$1]}))
}

say() {
    printf '[%3ds] %s\n' "$SECONDS" "$*"
}

die() {
    echo "testcluster: $*" >&2
    exit 1
}

# wait_for SECONDS WHAT COMMAND...
wait_for() {
    local deadline=$((SECONDS + $1))
    local what=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "$what did not come up; see $STATE/log"
        sleep 0.1
    done
}
