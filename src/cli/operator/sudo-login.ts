import type { Berth } from "@berth/sdk";
import { run } from "../../lib/programs.ts";
import { inClone } from "./installation.ts";

export interface SudoUser {
  name: string;
  uid: string;
  gid: string;
}

/** Who ran sudo, unless that was root. */
export function sudoUser(env = process.env): SudoUser | undefined {
  const { SUDO_USER: name, SUDO_UID: uid, SUDO_GID: gid } = env;
  return name && uid && gid && uid !== "0" ? { name, uid, gid } : undefined;
}

/** Gives the user an operator's key, unless they have one that works. Their own process saves it, never root's. */
export async function logIn(berth: Berth, user: SudoUser, url: string): Promise<void> {
  const asUser = (args: string[], input?: string) => {
    const identity = [`--reuid=${user.uid}`, `--regid=${user.gid}`, "--init-groups", "--reset-env"];
    const cli = ["env", `BERTH_URL=${url}`, process.execPath, inClone("dist/cli.js")];
    return run("setpriv", [...identity, ...cli, ...args], { input, cwd: "/" });
  };
  // Whatever stops this also stops the login, which then reports it.
  const loggedIn = await asUser(["whoami"]).then(
    () => true,
    () => false,
  );
  if (loggedIn) return;

  const name = `${user.name} (quickstart, ${new Date().toISOString().slice(0, 19)}Z)`;
  const { id, key } = await berth.keys.create({ name, scope: "admin", operator: true });
  try {
    await asUser(["login", url], `${key}\n`);
  } catch (error) {
    await berth.keys.delete(id);
    throw error;
  }
}
