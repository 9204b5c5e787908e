// Shares Chromium's one pipe. Each client gets a session with the browser, which it takes for a connection of its own.
import type { Socket } from "node:net";
import { delimited } from "../../lib/delimited.ts";
import { type Devtools, MESSAGE_BYTES, type Message } from "./devtools.ts";

async function attach(socket: Socket, devtools: Devtools): Promise<(text: Buffer) => void> {
  const browser = devtools.to();
  const { sessionId: root } = await browser<{ sessionId: string }>("Target.attachToBrowserTarget");
  const sessions = new Set([root]);
  const tell = (message: object) => socket.write(`${JSON.stringify(message)}\0`);

  function hear(message: Message): void {
    if (!sessions.has(message.sessionId ?? "")) return;
    const child = () => (message.params as { sessionId: string }).sessionId;
    if (message.method === "Target.attachedToTarget") sessions.add(child());
    if (message.method === "Target.detachedFromTarget") sessions.delete(child());
    tell(message.sessionId === root ? { ...message, sessionId: undefined } : message);
    // The pipe is shared, so it cannot wait for one slow reader.
    if (socket.writableLength > MESSAGE_BYTES) socket.destroy();
  }
  const hangUp = () => socket.end();
  function leave(): void {
    devtools.events.off("message", hear).off("close", hangUp);
    // This fails only if the browser has gone.
    browser("Target.detachFromTarget", { sessionId: root }).catch(() => undefined);
  }
  devtools.events.on("message", hear).on("close", hangUp);
  if (socket.destroyed) leave();
  else socket.once("close", leave);

  return (text) => {
    const call = JSON.parse(String(text)) as Message;
    const { id, sessionId } = call;
    const refuse = (code: number, message: string) => void tell({ id, error: { code, message }, sessionId });
    if (!Number.isInteger(id) || Number(id) < 0) return refuse(-32600, "A message needs an id that is not negative.");
    if (sessionId && !sessions.has(sessionId)) return refuse(-32001, "Session with given id not found.");
    devtools.write({ ...call, sessionId: sessionId || root });
  };
}

export function serveClient(socket: Socket, browser: Promise<{ devtools: Devtools }>): void {
  const messages = delimited(0, MESSAGE_BYTES);
  const attached = browser.then(({ devtools }) => attach(socket, devtools));
  const drop = () => void socket.destroy();
  attached.catch(drop);
  socket.on("error", drop);
  socket.on("data", (piece: Buffer) => void attached.then((take) => messages(piece).forEach(take)).catch(drop));
}
