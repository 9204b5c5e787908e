/** What a client asks a session to run. */
export type Program = { type: "shell" } | { type: "sftp" } | { type: "exec"; command: string };

const FILE_TRANSFER =
  /^\s*(?:sudo\s+)?(?:\S*\/)?(?:scp(?:\s+-\w+)*\s+-\w*[ft]|rsync\s+--server|git[- ](?:upload-pack|receive-pack|upload-archive|lfs-transfer)|sftp-server)(?:\s|$)/;
/** Editors start a shell this way, and keep it for as long as their window is open. */
const BARE_SHELL = /^\s*(?:\S*\/)?(?:ba|da|z|a)?sh(?:\s+(?:-[il]+|--login))*\s*$/;

/**
 * A `transfer` prints the contents of files, which do not belong in a log. A `shell` waits for its user.
 * A `command` is work that somebody waits for, so it alone keeps a machine awake while it is quiet.
 */
export function purposeOf(program: Program): "transfer" | "shell" | "command" {
  if (program.type !== "exec") return program.type === "sftp" ? "transfer" : "shell";
  if (FILE_TRANSFER.test(program.command)) return "transfer";
  return BARE_SHELL.test(program.command) ? "shell" : "command";
}
