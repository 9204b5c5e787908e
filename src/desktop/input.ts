// The mouse and the keyboard, through the VNC server. It gives a key to a character that has none, and leaves it there:
// xdotool takes such a key back at once, and a busy program then loses the character.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { DesktopInput } from "../contract/api/desktop-actions.ts";
import { BerthError } from "../contract/errors.ts";
import { socketPath } from "../contract/guest/desktop.ts";
import { keysForScreen, keysymOf } from "./keys.ts";

const BUTTONS = { left: 1, middle: 2, right: 4 };
const WHEEL = { up: 8, down: 16, left: 32, right: 64 };
const ONE_PIXEL = Buffer.of(3, 0, 0, 0, 0, 0, 0, 1, 0, 1);

/** Bytes to send, and how long to wait after them. */
type Step = [bytes: Buffer, pauseMs: number];

function stroke(keysyms: number[]): Step {
  function event(down: number, keysym: number): Buffer {
    const message = Buffer.of(4, down, 0, 0, 0, 0, 0, 0);
    message.writeUInt32BE(keysym, 4);
    return message;
  }
  const events = [...keysyms.map((each) => event(1, each)), ...keysyms.toReversed().map((each) => event(0, each))];
  // Spare keys are few and are used again, so programs get time to read each.
  return [Buffer.concat(events), keysyms.some((each) => each > 0x7e) ? 30 : 5];
}

function stepsOf(input: DesktopInput, width: number, height: number): Step[] {
  if (input.action === "type") return Array.from(input.text.replaceAll("\r\n", "\n"), (it) => stroke([keysymOf(it)]));
  if (input.action === "press") return [stroke(keysForScreen(input.keys))];
  function pointer(buttons: number, x: number, y: number): Step {
    if (x < width && y < height) return [Buffer.of(5, buttons, x >> 8, x & 255, y >> 8, y & 255), 20];
    throw new BerthError("invalid_argument", `${x},${y} is off the screen, which is ${width}x${height}`, {
      hint: "count pixels from the top left corner of a screenshot",
    });
  }
  const { x, y } = input;
  const move = pointer(0, x, y);
  const clicks = (length: number, button: number) => [
    move,
    ...Array.from({ length }, () => [pointer(button, x, y), move]).flat(),
  ];
  if (input.action === "move") return [move];
  if (input.action === "click") return clicks(input.count, BUTTONS[input.button]);
  if (input.action === "scroll") return clicks(input.steps, WHEEL[input.direction]);
  const { toX, toY } = input;
  const drop = pointer(0, toX, toY);
  // Programs take a jump for a click, so it goes in steps.
  const along = (part: number) => pointer(1, Math.round(x + (toX - x) * part), Math.round(y + (toY - y) * part));
  return [move, ...[0, 0.1, 0.5, 0.9, 1].map(along), drop];
}

export async function sendInput(input: DesktopInput, signal: AbortSignal): Promise<null> {
  const socket = connect(socketPath("vnc"));
  let heard = Buffer.alloc(0);
  socket.on("data", (piece: Buffer) => (heard = Buffer.concat([heard, piece])));
  // A failure shows in the next wait.
  socket.on("error", () => undefined);
  async function hear(length: number): Promise<void> {
    while (heard.length < length) await once(socket, "data", { signal: AbortSignal.timeout(60_000) });
  }
  try {
    // The version, no security, and a shared screen. The answers end with the screen's size and name.
    socket.write("RFB 003.008\n\x01\x01");
    await hear(42);
    await hear(42 + heard.readUInt32BE(38));
    for (const [bytes, pauseMs] of stepsOf(input, heard.readUInt16BE(18), heard.readUInt16BE(20))) {
      signal.throwIfAborted();
      socket.write(bytes);
      await sleep(pauseMs);
    }
    // Its answer shows that all before it was taken.
    socket.write(ONE_PIXEL);
    await hear(heard.length + 1);
    return null;
  } finally {
    socket.destroy();
  }
}
