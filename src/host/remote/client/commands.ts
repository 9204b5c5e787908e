// A command outlives any connection, so what is said of it must too.
import { setTimeout as sleep } from "node:timers/promises";
import { within } from "../../../lib/waiting.ts";
import type { HostCommands } from "../../interface/commands.ts";
import { HostOutcomeUnknownError, HostUnreachableError } from "../../interface/reach.ts";
import type { Link } from "./link.ts";

/** A reader has a client waiting, who can come back with its cursor. */
const READER_PATIENCE_MS = 60_000;
const PAUSE_MS = 50;

export function lastingCommands(commands: HostCommands, link: Link): HostCommands {
  return {
    ...commands,
    start: (boot, spec, options) =>
      commands.start(boot, spec, options).catch((error: unknown) => {
        // To throw would say that it never ran. `ended` finds out.
        if (error instanceof HostOutcomeUnknownError) return {};
        throw error;
      }),
    async ended(boot, id, options) {
      for (; ; await sleep(PAUSE_MS)) {
        await link.eventually();
        try {
          return await commands.ended(boot, id, options);
        } catch (error) {
          if (!(error instanceof HostUnreachableError)) throw error;
        }
      }
    },
    async *read(id, options) {
      // With a signal of some kind, the host stops waiting for output as soon as the reader has gone.
      const { follow, signal = new AbortController().signal } = options;
      for (let { cursor } = options; ; await sleep(PAUSE_MS)) {
        try {
          for await (const event of commands.read(id, { cursor, follow, signal })) {
            ({ cursor } = event);
            yield event;
          }
          return;
        } catch (error) {
          if (signal.aborted) return;
          if (!(error instanceof HostUnreachableError)) throw error;
          const back = await within(follow ? link.eventually() : link.connection(), READER_PATIENCE_MS, signal);
          if (!back && !signal.aborted) throw error;
        }
      }
    },
  };
}
