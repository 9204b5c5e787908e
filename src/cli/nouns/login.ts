import { disconnectSsh, forgetLogin, loginFile, saveLogin } from "@berth/sdk";
import type { Command } from "commander";
import { connect } from "../client.ts";
import { UsageError } from "../failure.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { loginOverSsh } from "../ssh-login.ts";
import { note, print, printJson } from "../text/print.ts";

export function registerLogin(program: Command): void {
  program
    .command("login")
    .description("check a key against a server, and save both")
    .argument("<url>")
    .addHelpText("after", "\nThe key comes from BERTH_API_KEY, else from stdin or a hidden prompt.")
    .addHelpText(
      "after",
      examples("berth login ssh://me@server", "sudo berth key create me | berth login http://127.0.0.1:7420"),
    )
    .action(login);

  program
    .command("logout")
    .description("forget a saved key; it stays valid until `key rm`")
    .argument("[url]", "default: the server of the last login")
    .action(async (url: string | undefined) => {
      const forgotten = forgetLogin(url);
      if (forgotten?.startsWith("ssh:")) await disconnectSsh(forgotten);
      note(forgotten ? `Forgot the key for ${forgotten}.` : "No key was saved.");
    });

  program
    .command("whoami")
    .description("show which server, project and scope commands go to")
    .option(...JSON_FLAG)
    .action(async ({ json }: JsonFlag) => {
      const berth = connect();
      const me = await berth.whoAmI();
      if (json) return printJson({ server: berth.address, ...me });
      await print([
        `server   ${berth.address} (version ${me.version})`,
        `project  ${me.project}`,
        `scope    ${me.scope}${me.operator ? ", operator" : ""}`,
        `key      ${me.keyId ?? "none: root's socket"}`,
      ]);
    });
}

async function login(given: string): Promise<void> {
  const found = /^ssh:/i.test(given) && !process.env.BERTH_API_KEY ? await loginOverSsh(given) : undefined;
  const url = found?.url ?? given;
  const apiKey = (process.env.BERTH_API_KEY || found?.apiKey || (await askForKey())).trim();
  if (!apiKey) throw new UsageError("no key was given", "make one on the server's host with: sudo berth key create");
  const berth = connect({ url, apiKey });
  const me = await berth.whoAmI();
  saveLogin({ url, apiKey });
  note(`Logged in to ${berth.address}, project ${me.project}, with ${me.scope} scope. Saved in ${loginFile()}`);
  if (/^http:\/\/(?!(localhost|127(\.\d+){3}|\[::1\])([:/]|$))/.test(berth.address)) {
    note("berth: this URL is not https, so the key crosses the network in the clear");
  }
}

async function askForKey(): Promise<string> {
  if (!process.stdin.isTTY) return Buffer.concat(await process.stdin.toArray()).toString();
  const { password } = await import("@clack/prompts");
  const answer = await password({ message: "API key", output: process.stderr });
  return typeof answer === "string" ? answer : "";
}
