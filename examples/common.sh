# shellcheck shell=bash
# Sourced by the examples that start servers. They run in a temporary folder, and leave no process behind.

export PATH="$PATH:/usr/sbin"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jackfield=$(realpath -m "${JACKFIELD:-$root/target/release/jackfield}")
[ -x "$jackfield" ] || { echo "error: build with \`cargo build --release\`, or set JACKFIELD" >&2; exit 1; }
command -v nats-server >/dev/null || { echo "error: nats-server is not on PATH" >&2; exit 1; }

folder=$(mktemp -d)
cd "$folder" || exit
started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$folder"' EXIT

# start NAME COMMAND...: runs it in the background, with its output in NAME.out and its log in NAME.log.
start() {
    : >"$1.out" 2>"$1.log"
    "${@:2}" >"$1.out" 2>"$1.log" &
    started+=("$!")
}

# wait_for FILE PATTERN [COUNT]: waits until so many lines match.
wait_for() {
    for _ in {1..600}; do
        (($(grep -c -- "$2" "$1") >= ${3:-1})) && return
        sleep 0.05
    done
    echo "error: $1 never showed \"$2\"" >&2
    tail -n 20 ./*.log >&2
    exit 1
}

# address NAME [LISTENER]: where a server listens, once it is ready.
address() {
    wait_for "$1.log" "Server is ready"
    sed -n "s/.*Listening for ${2:-client} connections on //p" "$1.log"
}
