#!/usr/bin/env bash
# Follows docs/operating.md as root, in a mount namespace whose changes vanish with it.
# Usage: tests/interop/operating.sh BINARY
set -euo pipefail
binary=$(realpath "$1")
cd "$(dirname "$0")/../.."

if [[ -z ${IN_NAMESPACE:-} ]]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root IN_NAMESPACE="$scratch" \
        unshare --mount --pid --fork --mount-proc bash tests/interop/operating.sh "$binary"
    exit
fi

mount -t tmpfs tmpfs "$IN_NAMESPACE"
for folder in /etc /root /usr/local /var; do
    layer=$IN_NAMESPACE$folder
    mkdir -p "$layer/upper" "$layer/work"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" "$folder"
done
install "$binary" /usr/local/bin/agentaudit
for folder in /mnt /run /srv; do
    mount -t tmpfs -o mode=0755 tmpfs "$folder"
done

# Runs the guide's Nth sh block.
follow() {
    awk -v wanted="$1" '/^```/ { inside = $0 == "```sh" && ++n == wanted; next } inside' docs/operating.md |
        bash -euo pipefail -c "$(cat)"
}

# Prints the command that runs a unit as systemd would.
unit() {
    local file=/etc/systemd/system/$1
    echo "runuser -u $(sed -n 's/^User=//p' "$file") -- $(sed -n 's/^ExecStart=//p' "$file")"
}

as_oncall() {
    setpriv --reuid nobody --regid oncall --clear-groups env HOME=/nonexistent "$@"
}

[[ $(grep -c '^```sh' docs/operating.md) == 7 ]] || { echo "The guide has a block that is not run."; exit 1; }

follow 1
follow 2
systemd-analyze verify --man=no /etc/systemd/system/agentaudit*.{socket,timer} /etc/systemd/system/agentaudit-*.service
# shellcheck disable=SC2046 # The unit's command is a list of words.
systemd-socket-activate --listen /run/agentaudit.sock --accept --inetd $(unit agentaudit@.service) &
timeout 10 sh -c 'until [ -S /run/agentaudit.sock ]; do sleep 0.1; done'
follow 3 | grep '"run_id":"hello"'
install -d -o agentaudit /mnt/anchors
eval "$(unit agentaudit-seal.service)"
eval "$(unit agentaudit-rotate.service)"
follow 4
as_oncall agentaudit reconstruct hello | grep 'sealed'
as_oncall test ! -r /var/lib/agentaudit/.config/agentaudit/signing.key
as_oncall test ! -w /var/lib/agentaudit/store/head

follow 5
echo '{"content":"text"}' | setpriv --reuid 65532 --regid 65532 --clear-groups bwrap --clearenv \
    --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
    --bind /srv/audit/store /store --ro-bind /srv/audit/signing.key /run/signing.key --remount-ro / \
    --setenv AGENTAUDIT_STORE /store --setenv AGENTAUDIT_SIGNING_KEY_FILE /run/signing.key \
    /usr/local/bin/agentaudit record
agentaudit verify /srv/audit/store --key /srv/audit/recorder.pub

follow 6
follow 7
agentaudit verify /var/backups/agentaudit
echo "The guide works."
