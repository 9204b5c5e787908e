// Has bash tell the task of what Berth did not start: lines that are typed, and an agent's `bash -c`.
// It runs inside the user's shell, so it starts no program, prints nothing, and leaves `$?` as it was.
import { REPORTING } from "../../contract/guest/layout.ts";
import { INSIDE_DOOR } from "../../contract/network/addresses.ts";

/** Each `%{` stands for a shell's `${`. */
export const REPORT_SCRIPT = String.raw`__berth_status=$?
# usage: EXIT_CODE DIRECTORY LINE. A server that is away loses the report, and holds nothing up for over a second.
__berth_report() (
  set +eu
  LC_ALL=C body="{\"exitCode\":$1"
  for field in "cwd:%{2:0:4096}" "command:%{3:0:16384}"; do
    text=%{field#*:}
    text=%{text//'\'/'\\'} text=%{text//'"'/'\"'} text=%{text//$'\n'/'\n'} text=%{text//$'\t'/'\t'}
    body+=",\"%{field%%:*}\":\"%{text//[[:cntrl:]]/ }\""
  done
  body+='}'
  exec 3<>/dev/tcp/${INSIDE_DOOR.address}/80 || exit
  builtin printf '%s\r\n' 'POST /v1/machines/self/attempts HTTP/1.0' 'Host: ${INSIDE_DOOR.name}' \
    'Content-Type: application/json' "Content-Length: %{#body}" '' >&3
  builtin printf %s "$body" >&3
  builtin read -r -t 1 <&3
) >/dev/null 2>&1

if [[ $- == *i* ]]; then
  __berth_prompt() {
    local count='\#' entry
    count=%{count@P} entry=$(HISTTIMEFORMAT= builtin history 1)
    # After another hook, the exit code may be that hook's. What the history leaves out is left out here too.
    if [[ %{PROMPT_COMMAND-} == '${REPORTING.prompt}'* && %{__berth_count-$count} != "$count" && $entry != "$__berth_entry" ]]; then
      __berth_report "$1" "$__berth_cwd" "%{entry#*[0-9][ *] }" || :
    fi
    __berth_count=$count __berth_entry=$entry __berth_cwd=%{PWD-}
  }
  # Older ones cannot count their commands.
  if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)); then __berth_prompt "$__berth_status"; fi
  return "$__berth_status"
fi

# A shell that Berth started is on record already. Codex's first one only prepares for a second, which takes its place.
if [[ %{BASH_EXECUTION_STRING-} && $PPID != "%{${REPORTING.starter}-}" && $BASH_EXECUTION_STRING != *$'\n'"exec '$BASH' -c "* ]]; then
  # What the line starts in its turn is part of it.
  unset BASH_ENV
  __berth_cwd=$PWD
  trap '{ __berth_report "$?" "$__berth_cwd" "$BASH_EXECUTION_STRING" || :; } 2>/dev/null' EXIT
  # Otherwise a shell that is told to stop would report the exit code of its last finished command.
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
fi
`.replaceAll("%{", "${");
