// Agents wrap the commands that their models ask for, and run some for themselves. These are the ways of the versions in
// the `agents` image. A wrapper that is not known is kept whole.

/** Each one's end may be missing, from a line that was too long to report whole. */
const CLAUDE =
  /^source \S{1,200}\/shell-snapshots\/.*? && eval ([\s\S]*?)(?:(?: < \/dev\/null)? && pwd -P >\| \S{1,200})?$/;
const GEMINI = /^shopt -u promptvars .*\n\(\n {2}trap .*\n([\s\S]*?)(?:\n\)\n__code=\$\?\nexit \$__code)?$/;
const OWN = [
  /^\s*\\builtin echo '--- claude-code-snapshot-started/,
  /^\{ 'eval' .* && env$/,
  /\n__codex_snapshot_command\(\)/,
  /^set -e; \. "[^"]*\/shell_snapshots\//,
];

/** What the model asked for, or null for an agent's own housekeeping. */
export function commandIn(line: string): string | null {
  const quoted = CLAUDE.exec(line)?.[1];
  if (quoted) return quoted.replace(/'([^']*)'?|"(')"/g, "$1$2");
  return GEMINI.exec(line)?.[1] ?? (OWN.some((pattern) => pattern.test(line)) ? null : line);
}
