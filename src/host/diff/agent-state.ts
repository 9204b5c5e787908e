// What coding agents keep for themselves at every run. Their settings, hooks, skills and logins are not here, so a
// change to one of those shows in a diff.
const IN_HOME = {
  ".claude": [
    [
      "backups",
      "cache",
      "debug",
      "file-history",
      "history.jsonl",
      "plugins/store",
      "projects",
      "remote-settings.json*",
    ],
    ["rm-guard", "session-env", "sessions", "shell-snapshots", "todos"],
  ].flat(),
  ".codex": [
    [".sandbox_migration", ".tmp", "tmp", "history.jsonl", "installation_id", "log*", "sessions", "shell_snapshots"],
    ["skills/.system", "goals_*", "memories_*", "queue_*", "state_*", "thread*", "turn_*"],
  ].flat(),
  ".gemini": ["history", "installation_id", "projects.json", "state.json*", "tmp"],
  ".pi/agent": ["models-store.json", "sessions"],
  ".cache": ["opencode"],
  ".local/share/opencode": ["log", "opencode.db*", "repos", "snapshot", "storage"],
  ".local/state": ["opencode"],
};

export const AGENT_STATE = [
  ...["/root", "/home/user"].flatMap((home) =>
    Object.entries(IN_HOME).flatMap(([directory, names]) => names.map((name) => `${home}/${directory}/${name}`)),
  ),
  ...["cc-socks", "claude-*", "opencode", ".bun-*", "node-compile-cache"].map((name) => `/tmp/${name}`),
];
