import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Berth, BrowserPage, Machine, NewMachine } from "@berth/sdk";
import { expect } from "vitest";
import { type ClientOptions, WebSocket } from "ws";
import { PATIENCE } from "../harness/index.ts";

export const SITE = "http://localhost:8000";

export async function machineWithSite(berth: Berth, settings: NewMachine = {}): Promise<Machine> {
  const machine = await berth.machines.create({ image: "desktop", ...settings });
  await machine.files.write("shop.py", await readFile(new URL("site.py", import.meta.url)));
  await machine.services.add("site", ["python3", "shop.py"], { port: 8000 });
  return machine;
}

export function refOf({ tree }: BrowserPage, line: string): string {
  const ref = /\[(e\d+)\]$/.exec(tree.split("\n").find((each) => each.trim().startsWith(line)) ?? "")?.[1];
  if (!ref) throw new Error(`no ${line} in\n${tree}`);
  return ref;
}

/** Rejects with the server's problem. */
export function openSocket(url: string, options?: ClientOptions): Promise<WebSocket & { received: Buffer[] }> {
  const socket = Object.assign(new WebSocket(url, options), { received: [] as Buffer[] });
  socket.on("message", (message: Buffer) => socket.received.push(message));
  return new Promise((resolve, reject) => {
    socket.on("open", () => resolve(socket)).on("error", reject);
    socket.on("unexpected-response", (_, response) => void text(response).then((body) => reject(JSON.parse(body))));
  });
}

/** A VNC client, as far as these tests need one. */
export async function openViewer(url: string, options?: ClientOptions) {
  const socket = await openSocket(url, options);
  const all = () => Buffer.concat(socket.received);
  const until = (length: number) => expect.poll(() => all().length, PATIENCE).toBeGreaterThanOrEqual(length);
  // The version, the security type, and a wish to have the screen to itself.
  for (const [length, answer] of [
    [12, "RFB 003.008\n"],
    [14, "\x01"],
    [18, "\x00"],
  ] as const) {
    await until(length);
    socket.send(Buffer.from(answer));
  }
  await until(42);
  const key = (down: number, keysym: number) => Buffer.of(4, down, 0, 0, 0, 0, keysym >> 8, keysym & 255);
  const keysymOf = (character: string) => (character === "\n" ? 0xff0d : character.charCodeAt(0));
  return {
    socket,
    width: all().readUInt16BE(18),
    closed: once(socket, "close").then(([code]) => code as number),
    type: (typed: string) =>
      socket.send(Buffer.concat(Array.from(typed, keysymOf).flatMap((it) => [key(1, it), key(0, it)]))),
    paste: (pasted: string) =>
      socket.send(Buffer.concat([Buffer.of(6, 0, 0, 0, 0, 0, 0, pasted.length), Buffer.from(pasted)])),
    /** Asks for one pixel. Once it is here, the VNC server has had all that was sent before. */
    async see() {
      const before = all().length;
      socket.send(Buffer.of(3, 0, 0, 0, 0, 0, 0, 1, 0, 1));
      await until(before + 1);
    },
  };
}
