// What QEMU and the guest's console print. The guest writes most of it, so it is bounded, and is never more than text.
import { KiB } from "../../../contract/units.ts";

/** Of the start, which has the first fault, and of the end. A kernel's trace takes about 5 KiB. */
const KEPT = 32 * KiB;
const IN_BRIEF = 2000;
const LINE = 200;

export interface GuestConsole {
  hear(text: string): void;
  /** Less its middle, if that is long. */
  whole(): string;
  /** Its end, on one line that is safe in a terminal. */
  brief(): string;
  /** Resolves, with what and where, once the kernel has reported a fault of its own. It runs on, less one task. */
  oops: Promise<string>;
}

const oneLine = (text: string): string => text.replace(/\r*\n/g, " | ").replace(/[^ -~]/g, "");

export function createConsole(): GuestConsole {
  const oops = Promise.withResolvers<string>();
  let [head, tail, skipped, unended] = ["", "", 0, ""];
  let what: string | undefined;
  let where: string | undefined;

  function read(line: string): void {
    what ??= /Oops: .*/.exec(line)?.[0];
    if (!what) return;
    where ??= /RIP: \w+:(\S+)/.exec(line)?.[1];
    if (line.includes("---[ end trace")) oops.resolve(oneLine(where ? `${what}, in ${where}` : what));
  }

  const whole = (): string => head + (skipped > 0 ? `\n[${skipped} characters left out]\n` : "") + tail;
  return {
    hear(text) {
      const room = KEPT - head.length;
      head += text.slice(0, room);
      tail += text.slice(room);
      skipped += Math.max(0, tail.length - KEPT);
      tail = tail.slice(-KEPT);
      const lines = (unended + text).split("\n").map((line) => line.slice(0, LINE));
      unended = lines.pop() ?? "";
      for (const line of lines) read(line);
    },
    whole,
    brief: () => oneLine(whole().slice(-IN_BRIEF)),
    oops: oops.promise,
  };
}
