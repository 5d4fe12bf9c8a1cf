# shellcheck shell=bash
# The users: their storage, Unix logins, keys and Slurm accounts.

# Each user has a folder of their own in each of these, under /cluster.
STORAGE_AREAS=(home scratch project/rsl work/rsl)

cluster_storage_mounted() {
    [[ /cluster -ef $STATE/cluster ]]
}

mount_cluster_storage() {
    local area
    for area in "${STORAGE_AREAS[@]}" software/bin software/modules; do
        mkdir -p "$STATE/cluster/$area"
    done
    if cluster_storage_mounted; then
        return
    fi
    [[ -z $(ls -A /cluster 2>/dev/null) ]] || die "/cluster is in use by something else"

    # A bind mount, not a link: jobs must see /cluster/... as their real path.
    mkdir -p /cluster
    mount --bind "$STATE/cluster" /cluster
}

make_unix_user() {
    local user=$1
    local group=${ACCOUNT_OF[$user]}
    getent group "$group" >/dev/null || groupadd "$group"

    # The comment field marks our users, so that nobody else's password is ever reset.
    if ! getent passwd "$user" >/dev/null; then
        useradd -M -N -c testcluster -g "$group" -d "/cluster/home/$user" -s /bin/bash "$user"
    elif [[ $(getent passwd "$user" | cut -d: -f5) != testcluster ]]; then
        die "the user $user exists and does not belong to this cluster"
    fi
}

make_credentials() {
    local user=$1
    ssh-keygen -q -t ed25519 -N '' -C "$user@testcluster" -f "$STATE/keys/$user"
    head -c 12 /dev/urandom | base64 | tr '+/' 'xy' |
        install -m 600 /dev/stdin "$STATE/keys/$user.password"
}

make_user_folders() {
    local user=$1
    local group=${ACCOUNT_OF[$user]}
    local home=/cluster/home/$user
    local area
    for area in "${STORAGE_AREAS[@]}"; do
        install -d -m 750 -o "$user" -g "$group" "/cluster/$area/$user"
    done
    cp -RT /etc/skel "$home"
    install -d -m 700 "$home/.ssh"
    install -m 600 "$STATE/keys/$user.pub" "$home/.ssh/authorized_keys"
    chown -R "$user:$group" "$home"
    chmod 700 "$home"
}

make_users() {
    local user
    for user in "${USERS[@]}"; do
        make_unix_user "$user"
        if [[ ! -e $STATE/keys/$user ]]; then
            make_credentials "$user"
            make_user_folders "$user"
        fi
        # Set on every start: the Unix user outlives any one state directory.
        echo "$user:$(<"$STATE/keys/$user.password")" | chpasswd
    done
}

# Lets tests run without root. The folder and the database password stay root's.
give_keys_to_sudo_user() {
    local user
    [[ -n ${SUDO_USER:-} ]] || return 0
    chmod 755 "$STATE/keys"
    for user in "${USERS[@]}"; do
        chown "$SUDO_USER:" "$STATE/keys/$user"{,.pub,.password}
    done
}

# slurm_has ENTITY CONDITION...
slurm_has() {
    [[ -n $(sacctmgr -nP show "$@") ]]
}

# add_association USER ACCOUNT   (a user's first account becomes their default)
add_association() {
    local user=$1
    local account=$2
    slurm_has account "$account" || sacctmgr -i add account "$account"
    slurm_has association user="$user" account="$account" ||
        sacctmgr -i add user "$user" account="$account"
}

# Every step checks first, so that an interrupted start can be repeated.
make_slurm_accounts() {
    local user
    local done_marker=$STATE/db/accounts-made-${#USERS[@]}
    if [[ -e $done_marker ]]; then
        return
    fi
    slurm_has cluster testcluster || sacctmgr -i add cluster testcluster
    for user in "${USERS[@]}"; do
        add_association "$user" "${ACCOUNT_OF[$user]}"
    done

    # bob has a choice of accounts and of QOS, so that discovery has something to find.
    add_association bob other
    slurm_has qos short || sacctmgr -i add qos short MaxWall=01:00:00
    slurm_has association user=bob qos=short || sacctmgr -i modify user bob set qos+=short
    # Despite PrivateData, carol can read an account's jobs, as some supervisors can.
    [[ $(sacctmgr -nP show user carol withcoord format=coordinators) == other ]] ||
        sacctmgr -i add coordinator account=other names=carol
    touch "$done_marker"
}
