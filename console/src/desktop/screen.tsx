import RFB from "@novnc/novnc";
import { useEffect, useRef, useState } from "react";
import { BerthError, berth, pause } from "../api/client.ts";
import { useMachine } from "../machines/current.ts";
import { Problem } from "../ui/problem.tsx";

const RETRY_MS = 1500;
const SHIFT_KEYSYMS = { ShiftLeft: 0xffe1, ShiftRight: 0xffe2 };

/** Connects, and again after each break. The server drops a watcher's input, whatever `drives` says. */
export function Screen({ viewer, drives }: { viewer: string; drives: boolean }) {
  const { id, desktop } = useMachine();
  const element = useRef<HTMLDivElement>(null);
  const [connection, setConnection] = useState<RFB>();
  const [error, setError] = useState<unknown>();

  useEffect(() => {
    const left = new AbortController();
    const { signal } = left;
    async function watch(target: HTMLElement) {
      // Connecting wakes a machine, and a hidden tab does not learn that it has fallen asleep.
      if ((await berth.machines.get(id, { signal })).state !== "running") return;
      const url = await desktop.vncUrl({ viewer, signal });
      signal.throwIfAborted();
      const rfb = Object.assign(new RFB(target, url), { viewOnly: true, scaleViewport: true, background: "none" });
      const close = () => rfb.disconnect();
      signal.addEventListener("abort", close);
      rfb.addEventListener("connect", () => setConnection(rfb));
      await new Promise((ended) => rfb.addEventListener("disconnect", ended));
      signal.removeEventListener("abort", close);
      setConnection(undefined);
    }
    async function keepWatching(target: HTMLElement) {
      for (;;) {
        await watch(target).catch((cause: unknown) => {
          if (!(cause instanceof BerthError && cause.code === "connection_failed")) throw cause;
        });
        signal.throwIfAborted();
        await pause(RETRY_MS, signal);
      }
    }
    if (element.current) keepWatching(element.current).catch((cause: unknown) => signal.aborted || setError(cause));
    return () => left.abort();
    // `desktop` is a new handle at each look at the machine, so its id stands for it.
  }, [id, viewer]);

  useEffect(() => {
    if (!connection) return;
    connection.viewOnly = !drives;
    if (drives) connection.focus();
  }, [connection, drives]);

  // Shift Esc takes the focus away while Shift is down, and noVNC would never see it come up.
  function releaseShift() {
    for (const [code, keysym] of Object.entries(SHIFT_KEYSYMS)) connection?.sendKey(keysym, code, false);
  }
  // Tab passes over noVNC's canvas, so it stops here instead.
  const driving = { className: "takes-keys", tabIndex: 0, onFocus: () => connection?.focus(), onBlur: releaseShift };

  return (
    <div className="desktop-screen">
      <div ref={element} role="application" aria-label="Screen" {...(drives && driving)} />
      {!connection && <div className="card">{error ? <Problem error={error} /> : "Connecting…"}</div>}
    </div>
  );
}
