// Carries each command's output from its machine into its log.
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { hasCode } from "../../contract/errors.ts";
import { isErrno, messageOf, unless } from "../../lib/system-errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import type { GuestConnection } from "../guest/connection.ts";
import type { CommandEnd, HostCommands, LogSummary } from "../interface/commands.ts";
import type { OutputChunk, ProcessEnd, ProcessSpec } from "../interface/guest.ts";
import type { BootRef } from "../interface/machines.ts";
import type { Boot } from "../machines/boot.ts";
import type { Boots } from "../machines/boots.ts";
import { readLog } from "./log-reader.ts";
import { createLogWriter, type LogWriter, recoverLog } from "./log-writer.ts";
import { createRecentOutput, type RecentOutput } from "./recent.ts";
import { drawScreen } from "./screen.ts";
import { listSegments, logsIn } from "./segments.ts";

interface Tracked {
  writer: Promise<LogWriter>;
  end: Promise<CommandEnd>;
}

/** While the host's disk is full the command is held back, so that nothing is lost. */
async function store(boot: Boot, writer: LogWriter, chunk: OutputChunk): Promise<void> {
  for (;;) {
    try {
      return await writer.append(chunk);
    } catch (error) {
      if (!isErrno(error, "ENOSPC", "EDQUOT") || boot.stopping.signal.aborted) throw error;
      await sleep(1000);
    }
  }
}

/** Throws only if the agent refused to start `launch.spec`. */
async function collect(
  boot: Boot,
  id: string,
  writer: LogWriter,
  launch?: { spec: ProcessSpec; started(pid?: number): void; output: ReturnType<RecentOutput["gather"]> },
): Promise<ProcessEnd> {
  const interrupted = (reason: string): ProcessEnd => ({ type: "interrupted", reason });
  // Only the first try may start it: after a lost connection there is no telling whether it ran.
  for (let spec = launch?.spec; ; spec = undefined) {
    let agent: GuestConnection;
    try {
      agent = await boot.agent.connection();
    } catch (error) {
      if (spec) throw error;
      return interrupted(String(boot.stopping.signal.reason ?? "the machine stopped"));
    }
    try {
      for await (const event of spec ? agent.run(spec) : agent.follow(id, writer.size())) {
        spec = undefined;
        launch?.started(event.type === "started" ? event.pid : undefined);
        if (event.type === "exit") launch?.output.exited();
        if (event.type === "output") {
          await store(boot, writer, event);
          launch?.output.add(event);
        } else if (event.type !== "started") return event;
      }
    } catch (error) {
      if (hasCode(error, "unavailable")) continue;
      if (spec) throw error;
      if (hasCode(error, "not_found"))
        return interrupted("the server or the machine's agent stopped as it was starting");
      // Nobody would read its output any more. If the kill fails too, the reason below still tells the truth.
      await agent.kill(id).catch(() => undefined);
      return interrupted(`its output could not be stored: ${messageOf(error)}`);
    }
  }
}

async function shortage(
  boot: Boot,
  end: ProcessEnd,
  oomKillsBefore: Promise<number | undefined>,
): Promise<CommandEnd["shortOf"]> {
  if (end.type !== "exit" || end.code === 0 || end.timedOut) return undefined;
  // For a command that an earlier server started there is no count to compare with, so SIGKILL must point to it too.
  const before = (await oomKillsBefore) ?? (end.signal === 9 || end.code === 137 ? 0 : Number.POSITIVE_INFINITY);
  if ((await boot.oomKills()) > before) return "memory";
  return (await unless("ENOENT", boot.diskIsFull())) ? "disk" : undefined;
}

export function openCommands(options: { boots: Boots; logs: string; log: Logger }): HostCommands {
  const { boots } = options;
  const logs = logsIn(options.logs);
  const tracked = new Map<string, Tracked>();
  const recent = createRecentOutput();
  const agentOf = async (ref: BootRef): Promise<GuestConnection> => boots.get(ref).agent.connection();

  function track(boot: Boot, id: string, writer: Promise<LogWriter>, launch?: Parameters<typeof collect>[3]): Tracked {
    const oomKillsBefore = launch ? boot.oomKills() : Promise.resolve(undefined);
    const end = writer.then(async (log) => {
      try {
        const result = await collect(boot, id, log, launch);
        return { ...result, outputBytes: log.size(), shortOf: await shortage(boot, result, oomKillsBefore) };
      } finally {
        await log.close();
      }
    });
    boot.commands.add(end);
    void Promise.allSettled([end, oomKillsBefore]).then(() => boot.commands.delete(end));
    tracked.set(id, { writer, end });
    return { writer, end };
  }

  async function summarise(id: string): Promise<LogSummary> {
    const files = await Promise.all(
      (await listSegments(join(logs, id))).map((start) => unless("ENOENT", stat(join(logs, id, String(start))))),
    );
    return {
      id,
      bytes: files.reduce((sum, file) => sum + (file?.blocks ?? 0) * 512, 4096),
      modifiedAt: files.at(-1)?.mtimeMs ?? 0,
    };
  }

  return {
    async start(ref, spec, { attached }) {
      const boot = boots.get(ref);
      const { promise: started, resolve } = Promise.withResolvers<number | undefined>();
      const writer = createLogWriter({ directory: join(logs, spec.id), attached, hurry: boot.stopping.signal });
      const launch = {
        spec: { ...spec, env: { ...boot.environment(), ...spec.env } },
        started: resolve,
        output: recent.gather(spec.id),
      };
      try {
        const first = await Promise.race([started, track(boot, spec.id, Promise.resolve(writer), launch).end]);
        return typeof first === "number" ? { pid: first } : {};
      } catch (error) {
        tracked.delete(spec.id);
        throw error;
      }
    },
    async ended(ref, id, { attached }) {
      const known = tracked.get(id);
      if (known) return known.end;
      recent.forget(id);
      const directory = join(logs, id);
      const boot = boots.find(ref.machineId);
      if (boot?.record.generation !== ref.generation) {
        const reason = "the machine stopped while the server was not running";
        return { type: "interrupted", reason, outputBytes: (await recoverLog(directory)).size };
      }
      const hurry = boot.stopping.signal;
      const writer = recoverLog(directory).then((recovered) =>
        createLogWriter({ directory, attached, hurry, recovered }),
      );
      return track(boot, id, writer).end;
    },
    async release(ref, id) {
      tracked.delete(id);
      try {
        await (await agentOf(ref)).forget(id);
      } catch (err) {
        // A boot that is over has forgotten it anyway.
        if (!hasCode(err, "unavailable")) options.log.warn({ err, command: id }, "the agent did not drop a command");
      }
    },
    input: async (ref, id, input, signal) => (await agentOf(ref)).input(id, input, signal),
    resize: async (ref, id, size) => (await agentOf(ref)).resize(id, size),
    signal: async (ref, id, signal) => (await agentOf(ref)).signal(id, signal),
    hangUp: async (ref, id) => (await agentOf(ref)).hangUp(id),
    kill: async (ref, id) => (await agentOf(ref)).kill(id),

    async *read(id, { cursor, follow, signal }) {
      const whole = cursor === 0 && recent.whole(id);
      if (whole) return yield* whole;
      const writer = follow ? await tracked.get(id)?.writer : undefined;
      yield* readLog({ directory: join(logs, id), cursor, writer, signal });
    },
    async screen(id, size) {
      const directory = join(logs, id);
      const outputBytes = (await tracked.get(id)?.writer)?.size() ?? (await recoverLog(directory)).size;
      return drawScreen({ size, outputBytes, read: (cursor) => readLog({ directory, cursor }) });
    },
    async listLogs() {
      const ids = (await unless("ENOENT", readdir(logs))) ?? [];
      return mapLimited(
        ids.filter((id) => !tracked.has(id)),
        4,
        summarise,
      );
    },
    removeLog(id) {
      recent.forget(id);
      return rm(join(logs, id), { recursive: true, force: true });
    },
  };
}
