# shellcheck shell=bash
# Apptainer, and small images to run with it.

APPTAINER_PREFIX=/cluster/software/apptainer
APPTAINER=/cluster/software/bin/apptainer
IMAGES=/cluster/software/images

install_apptainer() {
    local log=$STATE/log/apptainer.log
    if [[ ! -x $APPTAINER_PREFIX/bin/apptainer ]]; then
        [[ -n $MICROMAMBA ]] || die "Apptainer needs micromamba on PATH"
        say "installing Apptainer"

        # Copies, because users cannot follow links into root's package cache.
        "$MICROMAMBA" create -qy --always-copy -p "$APPTAINER_PREFIX" -c conda-forge apptainer \
            >"$log" 2>&1 || die "Apptainer installation failed; see $log"
    fi
    install -m 755 "$SOURCE_DIR/etc/apptainer" "$APPTAINER"
    install -m 755 "$SOURCE_DIR/etc/apptainer" /cluster/software/bin/singularity
}

# Unpacked, not installed: busybox-static conflicts with the host's busybox.
unpack_static_shells() {
    local archive
    if ! apt-get download -q busybox-static bash-static; then
        # The package lists may be missing or out of date.
        apt-get update -q
        apt-get download -q busybox-static bash-static
    fi
    for archive in *.deb; do
        dpkg -x "$archive" unpacked
    done
}

make_busybox_root() {
    local applet
    mkdir -p root/{bin,dev,etc,home,proc,sys,usr/bin}
    install -d -m 1777 root/tmp root/var/tmp
    install -m 755 unpacked/bin/busybox root/bin/busybox
    for applet in $(root/bin/busybox --list); do
        [[ -e root/bin/$applet ]] || ln -s busybox "root/bin/$applet"
    done
    # For scripts that start with "#!/usr/bin/env".
    ln -s ../../bin/busybox root/usr/bin/env

    # Apptainer adds the calling user to these files, but only if they exist.
    echo 'root:x:0:0:root:/:/bin/sh' >root/etc/passwd
    echo 'root:x:0:' >root/etc/group
}

# pack_image NAME: turns ./root into out/NAME.sif and out/NAME.tar.
pack_image() {
    local name=$1
    echo "$name" >root/etc/image-name
    "$APPTAINER" build "out/$name.sif" root

    # Users commonly give a sandbox folder a .sif name and copy it around as a tar file.
    "$APPTAINER" build --sandbox "$name.sif" root
    tar -cf "out/$name.tar" "$name.sif"
}

# Runs in a subshell of its own, with a scratch folder that goes when it ends.
build_images() {
    local scratch=$STATE/image-build
    trap 'rm -rf "$STATE/image-build"' EXIT
    rm -rf "$scratch"
    mkdir -p "$scratch/out"
    cd "$scratch" || exit
    export APPTAINER_CACHEDIR=$scratch/cache

    unpack_static_shells
    make_busybox_root
    pack_image busybox
    install -m 755 unpacked/bin/bash-static root/bin/bash
    pack_image bash

    # Moved last, so that a failed build is tried again on the next start.
    chmod -R a+rX out
    mv -T out "$STATE$IMAGES"
}

set_up_containers() {
    local log=$STATE/log/images.log
    [[ ${TESTCLUSTER_APPTAINER:-0} == 1 ]] || return 0
    install_apptainer
    if [[ -d $IMAGES ]]; then
        return
    fi
    say "building test images"

    # Through wait, because bash ignores "set -e" inside a command that is followed by "||".
    build_images >"$log" 2>&1 &
    wait $! || die "building the test images failed; see $log"
}
