import { hostname } from "node:os";
import { Berth } from "@berth/sdk";
import { BerthError } from "../../contract/errors.ts";
import { DEFAULT_HOME, type Home, homeAt } from "../../lib/home.ts";
import { localUrl } from "../../lib/local-url.ts";
import { shellWord } from "../../lib/shell-word.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { readConfig } from "../../server/config.ts";
import { step, warning } from "../text/steps.ts";
import { listenFor, sshUrl } from "./address.ts";
import { classifyHome, notAHome } from "./home-directory.ts";
import { commandName } from "./installation.ts";
import type { PoolOptions } from "./pool-choice.ts";
import { requireRoot } from "./privilege.ts";
import { findServer, isHealthy, isOutdated, restartServer } from "./server-process.ts";
import { setUp } from "./setup.ts";
import { logIn, sudoUser } from "./sudo-login.ts";
import { switchToBuild } from "./upgrade.ts";

export interface QuickstartOptions extends PoolOptions {
  listen?: string;
  sshListen?: string;
}

const FIRST_MACHINE = "first";
const GREETING = '. /etc/os-release; echo "Hello from $(hostname): $PRETTY_NAME, $(nproc) CPUs, running as $(id -un)."';

/** From nothing to a command's output, with no questions. Each step is skipped if it has been done. */
export async function quickstart(options: QuickstartOptions): Promise<void> {
  requireRoot("quickstart");
  const home = homeAt();
  if ((await classifyHome(home)) === "foreign") throw notAHome(home);
  const listen = options.listen ?? listenFor(process.env.BERTH_URL, (await readConfig(home)).listen);
  const { sshListen } = options;
  const settings = { ...(listen !== undefined && { listen }), ...(sshListen !== undefined && { sshListen }) };
  await using prepared = await setUp(home, { ...options, yes: true }, settings);
  const url = localUrl(prepared.config.listen, prepared.config.tlsCert !== undefined);
  await switchToBuild(home);
  await bringUpServer(home, url);

  const berth = new Berth({ socketPath: home.socket });
  const loggedIn = await logInSudoUser(berth, url);
  await greet(berth);
  process.stdout.write(nextSteps({ home, url, command: await commandName(), loggedIn }));
}

async function bringUpServer(home: Home, url: string): Promise<void> {
  const pid = await findServer(home);
  if (pid !== undefined) {
    if (!(await isOutdated(home)) && (await isHealthy(home)))
      return step(`The server is already running, as process ${pid}`);
    step("Stopping the running server, to start it with the current settings. Machines keep running");
  }
  step(`Starting the server on ${url}. Its log is ${home.serverLog}`);
  await restartServer(home);
}

async function logInSudoUser(berth: Berth, url: string): Promise<boolean> {
  const user = sudoUser();
  if (!user) return false;
  try {
    await logIn(berth, user, url);
    step(`${user.name} is logged in, and needs no sudo to use machines`);
    return true;
  } catch (error) {
    warning(`could not log ${user.name} in, so use sudo, or \`berth login\`: ${messageOf(error)}`);
    return false;
  }
}

async function greet(berth: Berth): Promise<void> {
  step(`Running a command in the machine "${FIRST_MACHINE}"`);
  const { machine } = await berth.machines.getOrCreate({ name: FIRST_MACHINE });
  const result = await machine.exec(GREETING);
  if (result.exitCode !== 0) {
    throw new BerthError("guest_error", `the first command failed: ${JSON.stringify(result.stderr)}`, {
      hint: `run \`sudo berth doctor\`, and \`berth inspect ${FIRST_MACHINE}\``,
    });
  }
  // On a second run the machine may no longer be as Berth made it.
  process.stdout.write(`${result.stdout.trim().replace(/\p{Cc}/gu, " ")}\n`);
}

function nextSteps(setting: { home: Home; url: string; command: string; loggedIn: boolean }): string {
  const { home, url, command, loggedIn } = setting;
  const asRoot = `${sudoUser() ? "sudo " : ""}${home.root === DEFAULT_HOME ? "" : `BERTH_HOME=${shellWord(home.root)} `}${command}`;
  const berth = loggedIn ? command : asRoot;
  const ideas = [
    [`${berth} shell ${FIRST_MACHINE}`, "a root shell, with systemd and Docker"],
    [`${berth} exec ${FIRST_MACHINE} -- python3 -V`, "one command"],
    [`${berth} archive ${FIRST_MACHINE}`, "put it away; the next command brings it back"],
    [`${berth} create dev --memory 4G`, "another machine"],
    [`${asRoot} down`, "stop everything, and keep it"],
  ] as const;
  const width = Math.max(...ideas.map(([line]) => line.length));
  const lines = ideas.map(([line, purpose]) => `  ${line.padEnd(width)}  # ${purpose}\n`);
  const login = `berth login ${sshUrl(sudoUser()?.name ?? "root", hostname(), process.env.SSH_CONNECTION)}`;
  return `\nBerth is running at ${url}. Try:\n\n${lines.join("")}\nFrom a laptop, over your own SSH access:\n\n  ${login}\n`;
}
