import type { TerminalSize } from "../../contract/api/commands.ts";
import { WINDOW_BYTES } from "../../contract/guest/channel.ts";
import type { ProcessEvent, ProcessInput, ProcessSpec } from "../interface/guest.ts";
import { CommandIds, InputTaken, misbehaved, Nothing, ProcessMessage } from "./answers.ts";
import { type Call, type Link, streamOf, upload } from "./link.ts";

export interface GuestCommands {
  /**
   * Starts a command, or joins the one with this id from its first byte. The request leaves at once. Pulling an
   * event lets the agent drop the output before it. Leaving the stream, or `signal`, does not end the command.
   */
  run(spec: ProcessSpec, signal?: AbortSignal): AsyncIterable<ProcessEvent>;
  /** `offset` counts bytes of both streams. One that the agent has dropped, or never reached, is a `conflict`. */
  follow(id: string, offset: number, signal?: AbortSignal): AsyncIterable<ProcessEvent>;
  /** Resolves once the command has taken the bytes, or has closed its stdin. */
  input(id: string, input: ProcessInput, signal?: AbortSignal): Promise<{ open: boolean }>;
  resize(id: string, size: TerminalSize): Promise<void>;
  /** To the process group; on a terminal, to the foreground group. */
  signal(id: string, signal: number): Promise<void>;
  hangUp(id: string): Promise<void>;
  /** Resolves once the whole tree is gone. It works after the command has ended, and after `forget`. */
  kill(id: string): Promise<void>;
  /** Drops an ended command's record, after which `run` would start it anew. An unknown id is no error. */
  forget(id: string): Promise<void>;
  list(): Promise<string[]>;
}

async function* events(call: Call, start: number): AsyncGenerator<ProcessEvent, void> {
  let offset = start;
  let acknowledged = start;
  let started = false;
  for (;;) {
    const item = await call.next();
    if (item.type === "message") {
      const event = call.parse(item, ProcessMessage);
      if (event.type === "started" && started) throw misbehaved("a second start of one command");
      started = true;
      yield event;
      if (event.type !== "started") return;
    } else if (item.data.length > 0) {
      yield { type: "output", stream: item.type === "bytes" ? "stdout" : "stderr", data: item.data };
      offset += item.data.length;
    }
    const due = call.channel.hasItems() ? WINDOW_BYTES / 4 : 1;
    if (offset - acknowledged < due || call.channel.closed()) continue;
    acknowledged = offset;
    // A send fails only on a closed channel, which the next read reports after what has already arrived.
    await call.channel.send(offset).catch(() => undefined);
  }
}

export function guestCommands(link: Link): GuestCommands {
  return {
    run(spec, signal) {
      const call = link.open("run", spec, signal);
      return streamOf(call, events(call, 0));
    },
    follow(id, offset, signal) {
      const call = link.open("follow", { id, offset }, signal);
      return streamOf(call, events(call, offset));
    },
    input: async (id, { data, close, from }, signal) =>
      upload(link.open("input", { id, close, from }, signal), [data], InputTaken),
    resize: (id, size) => link.ask("resize", { id, size }, Nothing),
    signal: (id, signal) => link.ask("signal", { id, signal }, Nothing),
    hangUp: (id) => link.ask("hangUp", { id }, Nothing),
    kill: (id) => link.ask("kill", { id }, Nothing),
    forget: (id) => link.ask("forget", { id }, Nothing),
    list: () => link.ask("list", {}, CommandIds),
  };
}
