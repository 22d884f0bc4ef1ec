#!/bin/sh
# make.sh PROGRAM COMMIT has a released program store an attached project and a hosted agent, and
# packs them as COMMIT.tar.gz. Run it once for a release: an archive never changes.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/$2.tar.gz
root=/tmp/unstitch-released-$2
[ ! -e "$archive" ]
mkdir "$root"
trap 'rm -rf "$root"' EXIT
mkdir -p "$root/bin" "$root/home" "$root/project/docs" "$root/hosted"
cp "$1" "$root/bin/unstitch"

unstitch() { env -i PATH=/usr/bin:/bin HOME="$root/home" XDG_CACHE_HOME="$root/cache" "$root/bin/unstitch" "$@"; }

# event SESSION NAME FIELDS
event() { echo "{\"session_id\": \"$1\", \"cwd\": \"$PWD\", \"hook_event_name\": \"$2\", $3}" | unstitch hook claude; }

# turn SESSION PROMPT COMMAND
turn() {
	call="\"tool_use_id\": \"$2\", \"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"$3\"}"
	event "$1" UserPromptSubmit "\"prompt\": \"$2\""
	event "$1" PreToolUse "$call"
	sh -c "$3"
	event "$1" PostToolUse "$call"
	event "$1" Stop '"last_assistant_message": "Done."'
}

cd "$root/project"
echo original >a.txt
echo guide >docs/guide.md
# The history must not grow too old while the archive is in use.
unstitch attach claude --yes --max-age 36500d
turn s1 reword 'echo reworded >a.txt'
turn s1 tidy 'rm -r docs'
turn s2 mistake 'echo wrong >b.txt'
unstitch undo --yes
unstitch record -- sh -c 'echo recorded >c.txt'

cd "$root/hosted"
unstitch init
unstitch start assistant.agent --detach --api-port 0 --temporal-port 0 --ui-port 0
unstitch send assistant 'set discount_pct to 10'
unstitch send assistant 'set discount_pct to 90'
unstitch send assistant/ada 'set discount_pct to 5'
unstitch undo assistant --yes
unstitch shutdown

tar -czf "$archive" --owner=0 --group=0 --numeric-owner --exclude host.log -C "$root" home project hosted
