// The little of git's protocol that the ledger needs. A push is answered 200 whether or not it took.
import { asGitRequest } from "../../contract/network/paths.ts";

export interface Push {
  updates: { from: string; to: string; ref: string }[];
  /** What the client asked for, such as `side-band-64k`. */
  capabilities: string[];
}

/** The packets up to the first flush. */
function packetsOf(bytes: Buffer): Buffer[] {
  const packets: Buffer[] = [];
  for (let at = 0; ; ) {
    const length = Number(`0x${bytes.toString("latin1", at, at + 4)}`);
    if (!(length >= 4) || at + length > bytes.length) return packets;
    packets.push(bytes.subarray(at + 4, at + length));
    at += length;
  }
}

const packet = (text: string) => `${(text.length + 4).toString(16).padStart(4, "0")}${text}`;

export const isPushPath = (path: string): boolean => asGitRequest(path)?.service === "/git-receive-pack";

export function parsePush(bytes: Buffer): Push | undefined {
  const lines = packetsOf(bytes).map((each) => each.toString("latin1"));
  const updates = lines.flatMap((line) => {
    const [, from, to = "", ref = ""] = /^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) ([^\0\n]{1,1000})/.exec(line) ?? [];
    return from ? [{ from, to, ref }] : [];
  });
  const [, capabilities = ""] = lines.find((line) => line.includes("\0"))?.split("\0") ?? [];
  return updates.length > 0 ? { updates, capabilities: capabilities.trim().split(" ") } : undefined;
}

/** Why the upstream's report says that a push did not take, or nothing if it did. */
export function whyPushFailed(report: Buffer): string | undefined {
  const outer = packetsOf(report);
  const onBand = (band: number) => outer.filter((each) => each[0] === band).map((each) => each.subarray(1));
  const lines = [...outer, ...packetsOf(Buffer.concat(onBand(1)))].map(String);
  const refused = lines.find((line) => /^(ng |ERR |unpack (?!ok))/.test(line));
  return (refused?.replace(/^ng /, "") ?? onBand(3)[0]?.toString())?.trim();
}

/** A report that turns down every ref, which git shows with its reason. It shows nothing of an HTTP error's body. */
export function refusePush({ updates, capabilities }: Push, reason: string): Buffer | undefined {
  if (!capabilities.some((each) => each.startsWith("report-status"))) return undefined;
  const report = [packet("unpack ok\n"), ...updates.map(({ ref }) => packet(`ng ${ref} ${reason}\n`)), "0000"];
  const inBand = capabilities.includes("side-band-64k");
  return Buffer.from((inBand ? [...report.map((each) => packet(`\x01${each}`)), "0000"] : report).join(""), "latin1");
}
