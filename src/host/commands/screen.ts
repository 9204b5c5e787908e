import type { Screen, TerminalSize } from "../../contract/api/commands.ts";
import { MiB } from "../../contract/units.ts";
import type { LogEvent } from "../interface/commands.ts";

/** Replaying is slow, and what lies further back has long been drawn over. */
const REPLAY_BYTES = 2 * MiB;
/** Programs switch screens and modes as they start. */
const OPENING_BYTES = 64 * 1024;
const SCROLLBACK_LINES = 1000;

/** Plays a terminal's output into an emulator, and returns what would draw the same screen. */
export async function drawScreen(options: {
  size: TerminalSize;
  outputBytes: number;
  read(cursor: number): AsyncIterable<LogEvent>;
}): Promise<Screen> {
  const { size, outputBytes } = options;
  const [{ default: headless }, { default: addon }] = await Promise.all([
    import("@xterm/headless"),
    import("@xterm/addon-serialize"),
  ]);
  const terminal = new headless.Terminal({
    ...size,
    scrollback: SCROLLBACK_LINES,
    allowProposedApi: true,
    logLevel: "off",
  });
  let cursor = 0;

  async function play(from: number, to: number): Promise<void> {
    for await (const event of options.read(from)) {
      if (event.type === "output") terminal.write(event.data);
      cursor = event.cursor;
      if (cursor >= to) return;
    }
  }

  try {
    const serializer = new addon.SerializeAddon();
    terminal.loadAddon(serializer);
    if (outputBytes > REPLAY_BYTES + OPENING_BYTES) await play(0, OPENING_BYTES);
    await play(cursor && Math.max(cursor, outputBytes - REPLAY_BYTES), outputBytes);
    await new Promise<void>((resolve) => terminal.write("", resolve));
    return { ...size, data: serializer.serialize(), cursor };
  } finally {
    terminal.dispose();
  }
}
