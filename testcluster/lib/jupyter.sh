# shellcheck shell=bash
# JupyterLab, in a virtual environment that every user can read.

JUPYTER_PREFIX=/cluster/software/jupyter

install_jupyter() {
    python3 -m venv --clear "$JUPYTER_PREFIX"
    "$JUPYTER_PREFIX/bin/pip" install --quiet --no-compile --no-cache-dir 'jupyterlab>=4,<5'
    # Users cannot write bytecode here. Importing compiles the tenth of the files that they need.
    "$JUPYTER_PREFIX/bin/python" -c 'import jupyterlab.labapp, ipykernel.kernelapp, ipykernel.debugger'
    touch "$JUPYTER_PREFIX/installed"
}

# The installation runs beside the rest of the start.
begin_jupyter() {
    [[ ${TESTCLUSTER_JUPYTER:-0} == 1 && ! -e $JUPYTER_PREFIX/installed ]] || return 0
    say "installing JupyterLab"
    install_jupyter >"$STATE/log/jupyter.log" 2>&1 &
    JUPYTER_INSTALLER=$!
}

finish_jupyter() {
    [[ -z ${JUPYTER_INSTALLER:-} ]] || wait "$JUPYTER_INSTALLER" ||
        die "JupyterLab installation failed; see $STATE/log/jupyter.log"
}
