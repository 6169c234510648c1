# shellcheck shell=bash
# Sourced by the scripts that depend on programs from the system.

# Debian puts nats-server in /usr/sbin.
export PATH="$PATH:/usr/sbin"

# need PROGRAM PACKAGE: installs Debian's PACKAGE if PROGRAM is missing, or says how to and exits.
need() {
    local program=$1 package=$2 as_root=(env DEBIAN_FRONTEND=noninteractive)
    command -v "$program" >/dev/null && return
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    echo "Installing $package, for $program" >&2
    if ! { command -v apt-get >/dev/null &&
        "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$package"; }; then
        echo "error: $program is not on PATH. Install it and run this again; on Debian: apt-get install $package" >&2
        exit 1
    fi
}
