// One connection of the user's own `ssh` for each server, which outlives this process. It forwards a Unix socket to the
// API, so a command that finds the socket working starts no program at all.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { BerthError, ConnectionError } from "../errors.ts";
import type { SshAddress } from "./address.ts";

const SSH_FAILED = 255;
/** Trying again would only ask the same question, or lock the account. */
const PERMANENT = /Permission denied|Host key verification|Too many authentication|Bad configuration|ENOENT/;

/** What the user's configuration may set for logins, and a shared connection must not have. */
const PLAIN = ["ClearAllForwardings=yes", "RemoteCommand=none", "RequestTTY=no", "ForwardAgent=no", "ForwardX11=no"];
const SHARED = [
  "ControlMaster=auto",
  "ControlPersist=12h",
  "StreamLocalBindUnlink=yes",
  "StreamLocalBindMask=0177",
  "GatewayPorts=no",
  "ConnectTimeout=15",
  // A laptop that has slept, or changed networks, finds out soon.
  "ServerAliveInterval=10",
  "ServerAliveCountMax=3",
];

export interface SshTunnel {
  /** Leads to the API, once `open` has resolved. */
  socketPath: string;
  open(): Promise<void>;
  /** Runs a script with the server's `sh`, and returns what it printed. */
  run(script: string): Promise<string>;
  /** A port on this computer's loopback that leads to `port` beside the API. It comes back with the connection. */
  forward(port: number): Promise<number>;
  /** Ends the connection, for every process that shares it. */
  close(): Promise<void>;
}

function ssh(args: string[], input = ""): Promise<{ code: number | null; stdout: string; said: string }> {
  return new Promise((resolve) => {
    const child = spawn("ssh", args);
    let [stdout, said] = ["", ""];
    child.stdout.on("data", (data: Buffer) => (stdout += data.toString()));
    child.stderr.on("data", (data: Buffer) => (said += data.toString()));
    // An ssh that exits without reading is judged by its exit code.
    child.stdin.on("error", () => child.stdin.destroy()).end(input);
    child.on("error", (error) => resolve({ code: SSH_FAILED, stdout, said: error.message }));
    // A jump host's process inherits stderr, and keeps it open for as long as the connection lasts.
    child.on("exit", () => {
      const timer = setTimeout(() => [child.stdout, child.stderr].forEach((stream) => stream.destroy()), 500);
      child.on("close", () => clearTimeout(timer));
    });
    child.on("close", (code) => resolve({ code, stdout, said: said.trim().split(/\r?\n/).slice(-3).join(" ") }));
  });
}

/** Short, as a socket's path must be. Whoever could write there would be sent the API key. */
function privateDirectory(): string {
  const uid = process.getuid?.();
  if (uid === undefined) {
    throw new BerthError("unsupported", "ssh:// needs connection sharing, which Windows' ssh lacks", {
      hint: "use WSL, or run `ssh -L 7420:127.0.0.1:7420 SERVER` and log in to http://127.0.0.1:7420",
    });
  }
  const runtime = process.env.XDG_RUNTIME_DIR ?? "";
  const usable = /^\/[\w./-]{1,40}$/.test(runtime) && existsSync(runtime) && lstatSync(runtime).uid === uid;
  const directory = join(usable ? runtime : "/tmp", `berth-ssh-${uid}`);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const found = lstatSync(directory);
  if (found.isDirectory() && found.uid === uid && (found.mode & 0o077) === 0) return directory;
  throw new BerthError("local_file", `${directory} is not yours alone`, {
    hint: "remove it, or set XDG_RUNTIME_DIR to a private directory",
  });
}

const accepts = (path: string): Promise<boolean> =>
  new Promise((resolve) => {
    const socket = connect(path, () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });

export function sshTunnel({ url, destination, api }: SshAddress): SshTunnel {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  // By host alone, so that a login that finds out where the API is goes on with the connection that it has.
  const stem = join(privateDirectory(), digest(destination.join(" ")).toString("hex", 0, 6));
  const socketPath = `${stem}-${digest(api).toString("hex", 0, 3)}.api`;
  const forwardsFile = `${socketPath}.forwards`;
  const control = (...args: string[]) => ssh(["-F", "none", "-S", stem, "-O", ...args, ...destination]);
  const forwards = (): string[] => (existsSync(forwardsFile) ? readFileSync(forwardsFile, "utf8").split("\n") : []);

  function failure(said: string): ConnectionError {
    const words = destination.filter((word) => word !== "--").join(" ");
    return new ConnectionError(`cannot reach ${url}: ${said.replace(/\p{Cc}/gu, " ")}`, {
      hint: `check that \`ssh ${words}\` works`,
      connected: false,
      permanent: PERMANENT.test(said),
    });
  }

  async function session(command: string, input?: string): Promise<string> {
    const options = [...PLAIN, ...SHARED].flatMap((option) => ["-o", option]);
    const { code, stdout, said } = await ssh([...options, "-S", stem, ...destination, command], input);
    if (code === SSH_FAILED || code === null) throw failure(said);
    return stdout;
  }

  async function reopen(): Promise<void> {
    if (await accepts(socketPath)) return;
    if (!(await accepts(stem))) await session("true");
    const { code, said } = await control("forward", "-L", `${socketPath}:${api}`);
    if (code !== 0) throw failure(said);
    // A port that has been taken meanwhile is replaced when the next link is asked for.
    for (const forward of forwards()) await control("forward", "-L", forward);
  }

  let opening: Promise<void> | undefined;
  return {
    socketPath,
    open: () => (opening ??= reopen().finally(() => (opening = undefined))),
    run: (script) => session("sh", script),
    async forward(port) {
      const target = api.replace(/\d+$/, String(port));
      // The same port each time, so that links and cookies last. Not the server's own, which a Berth here would want.
      const first = 20_000 + (digest(`${url} ${port}`).readUInt16BE() % 10_000);
      const candidates = Array.from({ length: 10 }, (_, index) => `127.0.0.1:${first + index}:${target}`);
      for (const forward of new Set([...forwards().filter((line) => line.endsWith(`:${target}`)), ...candidates])) {
        if ((await control("forward", "-L", forward)).code !== 0) continue;
        const others = forwards().filter((line) => !line.endsWith(`:${target}`));
        writeFileSync(forwardsFile, [forward, ...others].join("\n"));
        return Number(forward.split(":")[1]);
      }
      throw new BerthError("unavailable", `no port from ${first} to ${first + 9} is free on this computer`, {
        hint: "free one, or use `berth forward`",
      });
    },
    async close() {
      await control("exit");
    },
  };
}
