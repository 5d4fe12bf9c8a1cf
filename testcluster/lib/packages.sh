# shellcheck shell=bash
# The Debian packages that the cluster runs on.

PACKAGES=(
    munge slurmctld slurmd slurmdbd slurm-client liblua5.1-0
    mariadb-server-core mariadb-client-core
    openssh-server openssh-client
    lmod iproute2 tmux python3-venv
)

package_installed() {
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# The body is a subshell, so that the trap fires as soon as apt is done.
apt_install() (
    # Keep the packages from starting their own daemons on the default ports.
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
    fi
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -q || exit
    apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=120 "$@"
)

install_packages() {
    local package
    local missing=()
    for package in "${PACKAGES[@]}"; do
        package_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "installing ${missing[*]}"
    apt_install "${missing[@]}" >"$STATE/log/apt.log" 2>&1 ||
        die "package installation failed; see $STATE/log/apt.log"
    say "packages installed"
}
