// A session channel: a shell, a command or SFTP.
import type { ServerChannel, Session as SessionChannel } from "ssh2";
import type { Command, TerminalSize } from "../../contract/api/commands.ts";
import { Variables } from "../../contract/api/values.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { toProblem } from "../../contract/problem.ts";
import { signalNumber } from "../../contract/signals.ts";
import type { Program } from "../../core/ssh/purpose.ts";
import type { Session, SessionRequest, Sessions } from "../../core/ssh/sessions.ts";
import { type Channel, wrapChannel } from "./channel.ts";
import { forwardAgent } from "./forwards.ts";
import type { Peer } from "./peer.ts";
import { closeUnusedSession, terminalModesOf } from "./ssh2-internals.ts";

/** What ssh exits with when the failure is not the command's own. */
const FAILED = 255;
const MAX_VARIABLES = 128;
/** RFC 4254, 6.10. Any other is reported as the exit code 128+n. */
const NAMED_SIGNALS = /^SIG(ABRT|ALRM|FPE|HUP|ILL|INT|KILL|PIPE|QUIT|SEGV|TERM|USR1|USR2)$/;

/** A client with no terminal of its own sends zeros. */
function sizeOf({ cols, rows }: TerminalSize): TerminalSize {
  return { cols: Math.min(cols || 80, 1000), rows: Math.min(rows || 24, 1000) };
}

function connectionVariables({ socket }: Peer): Record<string, string> {
  const { remoteAddress = "127.0.0.1", remotePort = 0, localAddress = "127.0.0.1", localPort = 0 } = socket;
  return {
    SSH_CONNECTION: `${remoteAddress} ${remotePort} ${localAddress} ${localPort}`,
    SSH_CLIENT: `${remoteAddress} ${remotePort} ${localPort}`,
  };
}

export function serveSession(peer: Peer, sessions: Sessions, requests: SessionChannel, place: Disposable): void {
  const env = new Map<string, string>();
  let terminal: SessionRequest["terminal"];
  let wantsAgent = false;
  let channel: Channel | undefined;
  const started = Promise.withResolvers<Session>();

  async function say(text: string): Promise<void> {
    await channel?.write(Buffer.from(`berth: ${text}\n`.replaceAll("\n", terminal ? "\r\n" : "\n")), "stderr");
  }
  function explain(error: unknown): Promise<void> {
    if (!(error instanceof BerthError)) peer.core.log.error({ err: error }, "an SSH session failed");
    const { detail, hint } = toProblem(error);
    return say(`${detail}\nhint: ${hint}`);
  }

  async function passInput(from: Channel, session: Session): Promise<void> {
    for await (const data of from.read()) {
      if (from.closed.aborted) return;
      try {
        await session.write(data, from.closed);
      } catch (error) {
        // Somebody who types can resume the machine and type again. A pipe must never go on with bytes missing.
        if (!terminal || !hasCode(error, "machine_not_running")) throw error;
        await explain(error);
      }
    }
    if (!from.closed.aborted) await session.endInput();
  }

  async function passOutput(session: Session, to: Channel): Promise<Command | undefined> {
    for await (const event of session.output(to.closed)) {
      if (to.closed.aborted) break;
      if (event.type === "end") return event.command;
      if (event.type === "output") await to.write(event.data, event.stream);
      else throw new BerthError("unavailable", `${event.bytes} bytes of output were lost`, { hint: "run it again" });
    }
    return undefined;
  }

  /** Returns the exit code or the signal to report. */
  async function run(program: Program, open: Channel): Promise<number | string> {
    using agent = wantsAgent ? await forwardAgent(peer) : undefined;
    using session = await sessions.start(peer.login, {
      program,
      terminal,
      env: { ...Object.fromEntries(env), ...connectionVariables(peer), ...(agent && { SSH_AUTH_SOCK: agent.path }) },
    });
    started.resolve(session);
    const output = passOutput(session, open);
    const command = await Promise.race([output, passInput(open, session).then(() => output)]);
    if (command?.reason) await say(command.reason);
    return command?.signal && NAMED_SIGNALS.test(command.signal) ? command.signal : (command?.exitCode ?? FAILED);
  }

  async function serve(program: Program, raw: ServerChannel): Promise<void> {
    using open = wrapChannel(peer, raw);
    channel = open;
    const status = await run(program, open).catch(async (error: unknown) => {
      if (!open.closed.aborted) await explain(error);
      return FAILED;
    });
    if (open.closed.aborted) return;
    if (typeof status === "number") raw.exit(status);
    else raw.exit(status, false, "");
    open.end();
  }

  // At once, since ssh2 drops input that arrives before the answer. A failure to start is told on stderr.
  function begin(program: Program, accept: () => ServerChannel | undefined): void {
    const raw = accept();
    if (raw) peer.run("serve a session", serve(program, raw));
  }
  function control(what: string, act: (session: Session) => Promise<void>): void {
    peer.run(what, started.promise.then(act));
  }
  function setVariable(name: string, value: string): boolean {
    const allowed = env.size < MAX_VARIABLES && Variables.safeParse({ [name]: value }).success;
    if (allowed) env.set(name, value);
    return allowed;
  }

  // `accept` and `reject` are missing where the client wants no answer.
  requests
    .on("env", (accept, reject, { key, val }) => (setVariable(key, val) ? accept : reject)?.())
    .on("pty", (accept, _reject, request) => {
      if (channel) return;
      terminal = { size: sizeOf(request), modes: terminalModesOf(peer.client) };
      if ("term" in request && request.term) setVariable("TERM", String(request.term));
      accept?.();
    })
    .on("auth-agent", (accept) => {
      wantsAgent = true;
      accept?.();
    })
    .on("window-change", (accept, _reject, size) => {
      if (terminal && channel) control("resize a terminal", (session) => session.resize(sizeOf(size)));
      else if (terminal) terminal.size = sizeOf(size);
      accept?.();
    })
    .on("signal", (accept, reject, { name }) => {
      const number = signalNumber(name);
      if (number === undefined || !channel) return reject?.();
      control("send a signal", (session) => session.signal(number));
      accept?.();
    })
    .on("shell", (accept) => begin({ type: "shell" }, accept))
    .on("exec", (accept, _reject, { command }) => begin({ type: "exec", command }, accept))
    .on("subsystem", (accept, reject, { name }) => (name === "sftp" ? begin({ type: "sftp" }, accept) : reject?.()))
    .on("close", () => {
      if (channel) channel[Symbol.dispose]();
      else closeUnusedSession(peer.client, requests);
      place[Symbol.dispose]();
    });
}
