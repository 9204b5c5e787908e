/** What a client asks a session to run. */
export type Program = { type: "shell" } | { type: "sftp" } | { type: "exec"; command: string };

const SFTP_SERVER = /^\s*(?:sudo\s+)?(?:\S*\/)?sftp-server(?:\s|$)/;
const FILE_TRANSFER =
  /^\s*(?:sudo\s+)?(?:\S*\/)?(?:scp(?:\s+-\w+)*\s+-\w*[ft]|rsync\s+--server|git[- ](?:upload-pack|receive-pack|upload-archive|lfs-transfer))(?:\s|$)/;
/** Editors start a shell this way, and keep it for as long as their window is open. */
const BARE_SHELL = /^\s*(?:\S*\/)?(?:ba|da|z|a)?sh(?:\s+(?:-[il]+|--login))*\s*$/;

export interface Purpose {
  /** It prints the contents of files, which do not belong in a log. */
  transfers: boolean;
  /** It waits for its user, so it may be quiet for ever. Anything else is work that keeps a machine awake. */
  waits: boolean;
}

export function purposeOf(program: Program): Purpose {
  if (program.type === "shell") return { transfers: false, waits: true };
  if (program.type === "sftp" || SFTP_SERVER.test(program.command)) return { transfers: true, waits: true };
  return { transfers: FILE_TRANSFER.test(program.command), waits: BARE_SHELL.test(program.command) };
}
